"""The side of the tests that runs in the interpreter that has DGL."""
