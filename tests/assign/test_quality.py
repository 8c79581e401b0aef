"""The measures of the quality benchmark, and that the default beats METIS by them."""

import shutil

import numpy as np
import pytest

from benchmarks.public_graphs import Graph
from benchmarks.quality import Score, run_halocut, run_metis, summarise

from .graphs import communities, cut, halo


def test_scores_count_what_the_manual_says():
    edges, planted = communities()
    score = Score.of(Graph("planted", 800, edges), 3, planted % 3, 0.0)
    assert (score.cut, score.halo) == (cut(edges, planted % 3), halo(edges, planted % 3))
    assert not score.is_balanced(by_edges=False)


@pytest.mark.parametrize(("cuts", "met"), [((45, 200), True), ((50, 200), False)])
def test_targets_are_judged_by_the_geometric_mean(capsys, cuts, met):
    scores = {str(own): {"cut": Score(own, 1, 1, 1, 1), "METIS, nodes": Score(100, 1, 1, 1, 1)} for own in cuts}
    assert summarise(scores, ["cut"], judged=True) == met
    assert "2.00x 200" in capsys.readouterr().out


@pytest.mark.skipif(not shutil.which("gpmetis"), reason="needs METIS's gpmetis")
def test_the_default_has_less_halo_and_cut_than_metis_on_a_skewed_graph(tmp_path):
    edges = communities(count=12, size=400, between=0.3)[0]
    edges = edges[np.random.default_rng(0).random(len(edges)) < (1 + edges[:, 0] % 50) ** -0.3]
    graph = Graph("skewed", int(edges.max()) + 1, edges)
    own, peer = run_halocut(graph, 8, "default", 0, tmp_path), run_metis(graph, 8, True, tmp_path)
    assert own.is_balanced(by_edges=True) and own.halo < peer.halo and own.cut < peer.cut
