import json
import re
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

import halocut
from halocut.cli import main
from halocut.views import plots
from halocut.views.svg import BLUE, ORANGE, compact
from tests.explore.conftest import ring
from tests.reference import Toy
from tests.toys import partition_toy, write_toy

NAME = "<img src=x onerror=alert(1)> &amp; \"both\" 'quotes' </title></svg>"


class Parsed(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += f"{data}\n"


def shapes(drawing, name):
    return ElementTree.fromstring(drawing.svg).findall(f".//{{*}}{name}")


def all_plots(graph):
    plot = graph.plot
    return [plot.balance(), plot.halo(), plot.cut(), plot.traffic(), plot.degrees(), plot.degrees(0), plot.part(0)]


def test_bars_are_as_high_as_the_counts(graph):
    bars = [each for each in shapes(graph.plot.halo(), "rect") if len(each)]
    heights = [[float(bar.get("height")) for bar in bars if bar.get("fill") == colour] for colour in (BLUE, ORANGE)]
    counts = graph.stats.parts()[["owned_nodes", "halo_nodes"]].values.T
    assert np.array(heights) / heights[0][0] == pytest.approx(counts / counts[0, 0], rel=0.01)


def test_traffic_has_a_row_per_part_and_a_column_per_owner(tmp_path, monkeypatch):
    def cells():
        outlines = "".join(each.get("d") for each in shapes(graph.plot.traffic(), "path"))
        return {(int(row), int(column)) for column, row in re.findall(r"M(\d+) (\d+)", outlines)}

    graph = partition_toy(ring(10, 5), tmp_path)
    assert cells() == {(1, 0), (2, 1), (3, 2), (4, 3), (0, 4)}
    monkeypatch.setattr(plots, "MOST_CELLS", 3)
    assert cells() == {(0, 0), (1, 0), (1, 1), (2, 1), (0, 2)}


def test_a_drawn_part_tells_owned_from_halo_nodes(tmp_path):
    graph = partition_toy(ring(), tmp_path, halo_hops=2)
    circles = shapes(graph.plot.part(1), "circle")
    assert [each.get("fill") for each in circles] == [BLUE] * 4 + [ORANGE] * 2
    assert circles[4][0].text == "original ID 3, global ID 3, local ID 4, owned by part 0"
    assert len({(each.get("cx"), each.get("cy")) for each in circles}) == 6
    assert [each.text for each in shapes(graph.plot.part(1, "local"), "text")][2:8] == list("012345")


def test_a_large_part_is_not_drawn(tmp_path):
    with pytest.raises(halocut.InputError, match="at most 1,000"):
        partition_toy(ring(2002, 2), tmp_path).plot.part(0)


@pytest.mark.parametrize(
    "toy",
    [
        Toy({"n": 1}, {"n:e:n": [(0, 0)]}, {"n": [0]}, 1),
        Toy({"n": 3}, {"n:e:n": []}, {"n": [1, 1, 2]}, 4),
        Toy({"n": 2, "none": 0}, {"n:e:n": [(0, 1), (0, 1)], "none:e:n": []}, {"n": [0, 1], "none": []}, 2),
        Toy({"n": 0}, {"n:e:n": []}, {"n": []}, 2),
    ],
    ids=["one node", "no edges and empty parts", "empty types", "nothing"],
)
def test_degenerate_graphs_show(toy, tmp_path):
    graph = partition_toy(toy, tmp_path)
    report = halocut.inspect(graph, html=tmp_path / "page.html")
    comparisons = [halocut.compare([graph], sample=sample) for sample in (True, False)]
    pictures = [*all_plots(graph), *(each.plot() for each in comparisons)]
    assert all(shapes(each, "text") for each in pictures)
    cards = [each._repr_html_() for each in (graph, graph.part(0), report, *comparisons)]
    for markup in [(tmp_path / "page.html").read_text("utf-8"), *cards, *(each.svg for each in pictures)]:
        assert not re.search(r"\b(nan|inf)\b|[MVH]nan", markup)
    assert len(graph.stats.node_types()) == toy.parts
    assert graph.stats.degrees()["nodes"].sum() == graph.num_nodes
    assert graph.stats.traffic()["cut_edges"].sum() == report.cut_edges


def test_names_stay_text_everywhere(tmp_path):
    node_type = NAME.replace("/", "")
    toy = Toy({node_type: 4}, {f"{node_type}:{NAME}:{node_type}": [(0, 1), (2, 3)]}, {node_type: [0, 1, 0, 1]}, 2)
    toy.nodes["other"], toy.owners["other"] = 2, [0, 1]
    toy.node_data = {node_type: {NAME + "\x07": np.ones(4, bool)}}
    source = write_toy(toy, tmp_path / "in")
    metadata = json.loads((source / "metadata.json").read_text())
    (source / "metadata.json").write_text(json.dumps({**metadata, "graph_name": NAME}))
    plan = halocut.plan(source, tmp_path / node_type, 2, balance=f"nodes,{NAME}\x07", progress=False)
    graph = plan.compute()
    report, comparison = halocut.inspect(graph, html=tmp_path / "page.html"), halocut.compare({NAME: graph})

    cards = [each._repr_html_() for each in (plan, graph, graph.part(0), report, comparison, graph.explain(0, 0))]
    pictures = [graph.plot.balance(), graph.plot.part(0), comparison.plot()]
    assert all(shapes(each, "text") for each in pictures)
    for markup in [(tmp_path / "page.html").read_text("utf-8"), *cards, *(each.svg for each in pictures)]:
        parsed = Parsed(markup)
        assert "<img src=x onerror=alert(1)> &amp; \"both\" 'quotes'" in parsed.text
        assert not parsed.tags & {"img", "script"}
        assert not parsed.attributes & {"src", "href", "onerror"}


def test_the_page_of_many_parts_stays_small(tmp_path):
    graph = partition_toy(ring(2048, 1024), tmp_path)
    halocut.inspect(graph, html=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert len(page) < 1 << 20
    assert "summed over 8 by 8 parts" in page
    assert "<summary" in page.partition("All 1,024 parts")[0]
    assert all(len(shapes(each, "text")) < 40 for each in all_plots(graph))
    assert "and 992 more" in halocut.inspect(graph)._repr_html_()


def test_the_command_writes_the_page_on_a_plain_install(graph, tmp_path):
    script = """if True:
        import sys
        class Refuse:
            def find_spec(self, name, *_):
                if name in ("pandas", "IPython", "numba", "dask", "distributed", "torch", "scipy"):
                    raise ModuleNotFoundError(name)
        sys.meta_path.insert(0, Refuse())
        from halocut.cli import main
        sys.exit(main(sys.argv[1:]))
    """
    command = [sys.executable, "-c", script, "inspect", graph.location.url, "--json", "--html", tmp_path / "page.html"]
    assert json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["num_parts"] == 3
    page = (tmp_path / "page.html").read_text("utf-8")
    assert all(each.svg in page for each in (graph.plot.balance(), graph.plot.traffic(), graph.plot.part(0, "global")))
    assert "original ID" not in page


def test_the_page_never_replaces_another_kind_of_file(graph, capsys):
    manifest = graph.location / "manifest.json"
    before = manifest.read()
    assert main(["inspect", graph.location.url, "--html", manifest.url]) == 2
    assert "ends with .html" in capsys.readouterr().err
    assert manifest.read() == before


def test_pictures_are_saved_as_svg(toy, tmp_path):
    plan = halocut.plan(write_toy(toy, tmp_path / "in"), tmp_path / "out", 2, method="range")
    drawing = plan.visualize(tmp_path / "plan")
    assert (tmp_path / "plan.svg").read_text("utf-8") == drawing._repr_svg_()
    assert {stage.name for stage in plan.estimate.stages} <= {each.text for each in shapes(drawing, "text")}
    with pytest.raises(halocut.InputError, match=r"End the name with \.svg"):
        drawing.save(tmp_path / "plan.png")


def test_compact_numbers():
    assert [compact(n) for n in (0, 999, 1000, 1254, 999_999, 3e9)] == ["0", "999", "1k", "1.25k", "1M", "3B"]
