"""Where rows go: a stream, a file that appears only when it is complete, or a folder of those."""

import contextlib
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from bloomx._errors import warn
from bloomx._files.delivery import Delivery
from bloomx._files.place import FOLDER, Place, is_hidden
from bloomx._tables.background import WriteBehind
from bloomx._tables.blocks import Block
from bloomx._tables.compression import compressing, format_suffix, is_compressed_name
from bloomx._tables.formats import DELIMITED, JSON_LINES, PARQUET, TITLES, format_of
from bloomx._tables.inputs import Inputs, Part, is_parquet
from bloomx._tables.lakes.finding import require_outside_tables, table_around
from bloomx._tables.text_writer import TextWriter, WholeWrites
from bloomx._types import Mask

# Text under one of these names would be of no use to the program that opens it next.
FOREIGN_SUFFIXES = {
    *(".zip", ".7z", ".rar", ".tar", ".tgz", ".tbz2", ".txz", ".tzst"),
    *(".br", ".lz", ".lz4", ".lzma", ".lzo", ".snappy", ".sz", ".z", ".bgz", ".gzip", ".bzip2"),
    *(".xlsx", ".xls", ".ods", ".arrow", ".feather", ".ipc", ".orc", ".avro", ".npy", ".npz"),
    *(".sqlite", ".sqlite3", ".duckdb"),
}


class Writer(Protocol):
    def write(self, block: Any, mask: Mask) -> None: ...


class Output(contextlib.ExitStack):
    """When its ``with`` block ends well, the rows have left the process, or are on disk."""

    delivery: Delivery | None = None  # if rows leave the process as they are written
    is_terminal = False
    replaced: Sequence[Part] = ()  # the inputs whose places it takes
    replaces_in_turn = False  # each input is replaced as soon as it has been read

    def write(self, block: Block, mask: Mask) -> None:
        """The rows where the mask is true, of the block that the inputs gave last."""
        raise NotImplementedError

    def write_lines(self, lines: Iterable[str], end: str) -> None:
        """Lines that are no input's rows."""
        raise ValueError("only rows of the input can be written as Parquet, or to a folder")

    def write_table(self, table: Any, source: str) -> None:
        """An Arrow table, which is all that it gets."""
        raise ValueError("these rows cannot be written to a folder: give the name of a file")


def open_output(place: Place, inputs: Inputs, durable: bool = False) -> Output:
    """With ``durable``, a stream's rows must also reach the disk, or be read from the pipe."""
    if is_folder(place):
        below = place.find() and table_around(place, (part.name for part in inputs.parts))
        require_outside_tables(below[0] if below else place, place)
        return _Folder(place, inputs)
    replaced = inputs.part_at(place)
    if place.open_stream() is None:
        require_outside_tables(place.resolved.parent, place)
        require_outside(place, inputs)
    elif replaced:
        raise ValueError("an input is also the output: use --output to replace a file")
    return _File(place, inputs, durable, model=replaced, is_alone=False)


def is_folder(place: Place) -> bool:
    if str(place).endswith("/"):
        return True
    with contextlib.suppress(PermissionError):  # the right to write may be the only one
        return bool((found := place.find()) and found.is_folder)
    return False


def holds_anything(place: Place) -> bool:
    """Whether it is a file that is not empty, or a folder with any file, and no stream."""
    if not (found := place.find()) or (not found.is_folder and place.open_stream()):
        return False
    return bool(place.files().files) if found.is_folder else found.size != 0


def require_outside(place: Place, inputs: Inputs) -> None:
    """The next run would read it, and nothing would tell it from the data."""
    steps, is_read = place.location, bool((part := inputs.part_at(place)) and part.is_listed)
    for folder in inputs.folders:
        top = folder.location
        if steps[: len(top)] == top:
            is_read |= not any(is_hidden(str(step), FOLDER) for step in steps[len(top) :])
    if is_read:
        raise ValueError(
            f"{place} lies among the inputs, so a second run would read it: write somewhere else"
        )


class _File(Output):
    """It takes the format of its ``model``, with titles and comments, or else that of its name.

    If it ``is_alone``, the model is its only input, and its folders' names stay what they were.
    """

    def __init__(
        self, place: Place, inputs: Inputs, durable: bool, model: Part | None, is_alone: bool
    ) -> None:
        super().__init__()
        self._inputs, self._is_alone = inputs, is_alone
        self.replaced = [model] if model and not is_alone else []
        self._writer: Writer | None = None
        self._has_table = False
        if model:
            self._format = PARQUET if is_parquet(model.place) else None
        else:
            self._format = _format_for(place, inputs.layout.format)
        with contextlib.ExitStack() as stack:
            if stream := place.open_stream():
                file = self._streaming(stack.enter_context(stream), durable, stack)
            else:
                place.require_replaceable()
                file = stack.enter_context(place.replacing())
            if self._format == PARQUET:
                if self.is_terminal:
                    raise ValueError("Parquet cannot be printed on a terminal: pass --output")
                self._file, self.delivery, inputs.with_pandas_index = WholeWrites(file), None, True
                stack.push(self._require_columns)
            else:
                packed = stack.enter_context(compressing(WholeWrites(file), str(place)))
                # A state that is saved along the way must not get ahead of the rows.
                may_lag = not self.delivery and all(part.entry.is_file for part in inputs.parts)
                text = stack.enter_context(WriteBehind(packed, file if may_lag else None))
                self._writer = TextWriter(text, self._format, inputs, with_notes=model is not None)
                self.delivery = None if is_compressed_name(str(place)) else self.delivery
            self.push(stack.pop_all())

    def write(self, block: Block, mask: Mask) -> None:
        partition = self._inputs.part.partition
        if partition and block.layout.format != PARQUET and not self._is_alone:
            warn(f"rows of text do not get {', '.join(partition)} from their folders' names")
        if self._writer is None:
            self._writer = self.enter_context(self._parquet_writer(block))
        self._writer.write(block, mask)

    def write_lines(self, lines: Iterable[str], end: str) -> None:
        if not isinstance(self._writer, TextWriter):
            return super().write_lines(lines, end)
        return self._writer.write_lines(lines, end)

    def write_table(self, table: Any, source: str) -> None:
        from bloomx._tables.parquet_file import pq  # which needs the extra

        if isinstance(self._writer, TextWriter):
            self._writer.write_table(table, source)
        else:
            pq.write_table(table, self._file)
            self._has_table = True

    def _streaming(self, file: Any, durable: bool, stack: contextlib.ExitStack) -> Any:
        self.is_terminal = file.isatty()
        if not durable:
            return file
        self.delivery = delivery = Delivery(file)
        stack.callback(delivery.give_up)
        stack.push(lambda failure, *_: None if failure else delivery.complete())
        return delivery.file

    def _parquet_writer(self, first: Block) -> Any:
        from bloomx._tables.json_to_parquet import JsonToParquet  # both need the extra
        from bloomx._tables.parquet_writer import ParquetWriter

        if first.layout.format == JSON_LINES:
            return JsonToParquet(self._file)
        if first.layout.format != PARQUET:
            title = TITLES[first.layout.format]
            raise ValueError(f"{first.source} is {title}, so its rows cannot be written as Parquet")
        return ParquetWriter(self._file, None if self._is_alone else self._inputs)

    def _require_columns(self, failure: object, *_: object) -> None:
        if not failure and self._writer is None and not self._has_table:
            raise ValueError("the input is empty, so there are no columns to write as Parquet")


class _Folder(Output):
    """A file for each input, under its name and in its format."""

    def __init__(self, folder: Place, inputs: Inputs) -> None:
        super().__init__()
        self._inputs, self._targets = inputs, [folder / part.name for part in inputs.parts]
        self._file: _File | None = None
        self._count, inputs.with_pandas_index = 0, True
        sources = {part.place.identity(part.entry): part for part in inputs.parts}
        firsts: dict[str, Part] = {}
        self.replaced = replaced = list[Part]()
        for part, target in zip(inputs.parts, self._targets, strict=True):
            if not part.is_file:
                raise ValueError(f"{part.place} has no name to keep in {folder}: write to a file")
            if (first := firsts.setdefault(part.name, part)) is not part:
                raise ValueError(
                    f"{first.place} and {part.place} would both be written to {target}: give the "
                    "folder above them as the input"
                )
            if (there := sources.get(target.identity())) not in (None, part):
                raise ValueError(f"{target} is an input, which the rows of another would replace")
            replaced += [part] * (there is part)
        if not all(target.identity() in sources for target in self._targets):
            require_outside(folder, inputs)
        self.replaces_in_turn = bool(replaced) and len(self._targets) > 1
        self.push(self._finish)

    def write(self, block: Block, mask: Mask) -> None:
        is_first = self._count <= self._inputs.index
        file = self._reach(self._inputs.index + 1)
        if (
            is_first
            and len(block)
            and block.layout.format in DELIMITED
            and not block.layout.columns
        ):
            mask = mask.copy()
            mask[0] = True  # the header, which each file needs
        file.write(block, mask)

    def _reach(self, count: int) -> Any:
        """Start so many files. An input without rows has one too."""
        while self._count < count:
            self._close(None, None, None)
            target, part = self._targets[self._count], self._inputs.parts[self._count]
            target.parent.make_folder()
            self._file, self._count = (
                _File(target, self._inputs, False, part, True),
                self._count + 1,
            )
        return self._file

    def _finish(self, *failure: Any) -> None:
        if not failure[0]:
            self._reach(len(self._targets))
        is_whole = self._count <= self._inputs.index  # as a later input has failed
        self._close(*((None, None, None) if is_whole else failure))

    def _close(self, *failure: Any) -> None:
        file, self._file = self._file, None
        if file is not None:
            file.__exit__(*failure)


def _format_for(place: Place, of_pipes: str | None) -> str | None:
    name = str(place)
    is_packed_parquet = format_of(name) == PARQUET and is_compressed_name(name)
    if format_suffix(name) in FOREIGN_SUFFIXES or is_packed_parquet:
        raise ValueError(
            f"cannot write {name}: rows are written as text, which .gz, .bz2, .xz or .zst "
            "compress, or as .parquet"
        )
    return format_of(name) or (of_pipes if place.open_stream() else None)
