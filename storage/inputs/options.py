"""How to read the input."""

from dataclasses import dataclass

from ..options import option


@dataclass(frozen=True)
class InputOptions:
    """Reading the input."""

    delimiter: str | None = option(
        None, "what separates columns in text: one character, tab or space (default: recognised)", metavar="CHAR"
    )
    header: str | None = option(
        None, "whether text files start with column names (default: recognised)", choices=("yes", "no")
    )
    comments: str | None = option(
        None, "the characters that start a comment line, or none (default: # and %)", metavar="CHARS"
    )
    skip_lines: int = option(0, "lines to skip at the top of each text file", type=int, metavar="N")
    encoding: str = option("utf-8", "the encoding of text files", metavar="NAME")
    fill_missing: float | None = option(
        None, "store this number where a feature has no value, instead of stopping", type=float, metavar="NUMBER"
    )
    float_dtype: str | None = option(
        None, "cast every float feature, refusing overflow", choices=("float16", "float32", "float64")
    )
