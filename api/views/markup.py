"""HTML and SVG elements. Every plain string is escaped, so users' names stay text."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape


class Markup(str):
    """Text that is already markup."""


def printable(text: str) -> str:
    """`text` with its control characters spelled out: XML forbids them, and some reorder what follows."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def join(children: Iterable[str]) -> Markup:
    return Markup("".join(each if isinstance(each, Markup) else escape(printable(each)) for each in children))


def tag(name: str, *children: str, **attributes: str | float) -> Markup:
    """An element. In the name of an attribute, an underscore stands for a hyphen, and a final one is dropped."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{join([value]) if isinstance(value, str) else round(value, 2)}"'
        for key, value in ((k, v if isinstance(v, str | int) else float(v)) for k, v in attributes.items())
    )
    return Markup(f"<{name}{written}>{join(children)}</{name}>")


def table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> Markup:
    """A table whose first `text_columns` are aligned to the left, and the others to the right."""

    def row(cell: str, values: Sequence[str]) -> Markup:
        left = (tag(cell, value, style="text-align:left") for value in values[:text_columns])
        return tag("tr", *left, *(tag(cell, value) for value in values[text_columns:]))

    return tag("table", tag("thead", row("th", header)), tag("tbody", *(row("td", each) for each in rows)))


def facts(pairs: Mapping[str, str]) -> Markup:
    left = "text-align:left"
    return tag("table", *(tag("tr", tag("th", k, style=left), tag("td", v, style=left)) for k, v in pairs.items()))


def folded(summary: str, *children: str) -> Markup:
    return tag("details", tag("summary", summary, style="cursor:pointer;display:list-item"), *children)


def card(title: str, *children: str) -> Markup:
    """The display of one object in a notebook. The classes keep MathJax off names with dollar signs."""
    return tag("div", tag("p", tag("strong", title)), *children, class_="tex2jax_ignore mathjax_ignore")
