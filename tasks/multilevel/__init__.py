"""The multilevel partitioner's work on one block of a graph, and on a whole graph that fits one task."""
