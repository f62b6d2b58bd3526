"""What a page is made of. Every string in a block is shown as text, never read as markup."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from markupsafe import Markup

if TYPE_CHECKING:
    import pandas as pd

    Rows: TypeAlias = pd.DataFrame | Sequence[Mapping[str, object]]


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str


@dataclass(frozen=True)
class Heading:
    """A heading inside a section."""

    text: str


@dataclass(frozen=True)
class Notice:
    """A box of sentences that must not be missed."""

    title: str
    items: Sequence[str] = ()
    tone: Literal["good", "note", "warning", "bad"] = "note"


@dataclass(frozen=True)
class Facts:
    """A row of headline numbers, each under its label."""

    values: Mapping[str, str]


@dataclass(frozen=True)
class Items:
    """A numbered list."""

    items: Sequence[str]


@dataclass(frozen=True)
class Link:
    """A relative link, as a block or as a table's cell. `path` is a plain file path, not yet quoted."""

    text: str
    path: str


@dataclass(frozen=True)
class Estimate:
    """A table's cell that shows a number above its interval."""

    value: str
    interval: str = ""


@dataclass(frozen=True)
class Table:
    """A sortable table. With a `name`, `data` (or else `shown`) is also saved as a TSV file."""

    title: str
    caption: str
    shown: Rows
    name: str = ""
    data: pd.DataFrame | None = None

    @property
    def records(self) -> Sequence[Mapping[Any, object]]:
        return self.shown if isinstance(self.shown, Sequence) else self.shown.to_dict("records")

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for record in self.records for column in record))


@dataclass(frozen=True)
class Figure:
    """An image held in the page. With a `name`, the image, `pdf` and `data` are also saved as files."""

    title: str
    caption: str
    image: bytes
    image_format: Literal["png", "jpeg", "webp"] = "png"
    name: str = ""
    pdf: bytes | None = None
    data: pd.DataFrame | None = None


@dataclass(frozen=True)
class Html:
    """Markup of our own, rendered from a template by `page.render_template`."""

    markup: Markup


Block = Text | Heading | Notice | Facts | Items | Link | Table | Figure | Html


@dataclass(frozen=True)
class Section:
    """A titled part of a page. Its blocks' files are saved at `prefix` + name + extension, relative to the page."""

    title: str
    blocks: Sequence[Block] = field(default_factory=tuple)
    prefix: str = ""

    def files_of(self, block: Block) -> dict[str, bytes | Rows]:
        """The files that the page links to under `block`, by relative path."""
        contents: dict[str, bytes | Rows | None]
        if isinstance(block, Figure) and block.name:
            contents = {"pdf": block.pdf, block.image_format: block.image, "tsv": block.data}
        elif isinstance(block, Table) and block.name:
            contents = {"tsv": block.shown if block.data is None else block.data}
        else:
            return {}
        return {f"{self.prefix}{block.name}.{kind}": item for kind, item in contents.items() if item is not None}

    def files(self) -> Iterator[tuple[str, bytes | Rows]]:
        """Every file that whoever writes the page must write beside it."""
        for block in self.blocks:
            yield from self.files_of(block).items()
