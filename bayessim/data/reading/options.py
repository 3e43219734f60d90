"""What a user may say about a file, where it cannot be told from the file itself."""

from dataclasses import dataclass

from bayessim.core import InputError


@dataclass(frozen=True)
class Options:
    """As `read_table` documents them; None leaves each to the file."""

    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header: bool | None = None
    separator: str | None = None
    missing: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal is {self.decimal!r}; give '.' or ','.", ("decimal",))
        if not isinstance(self.header, bool | None):
            raise InputError(f"header is {self.header!r}; give true or false.", ("header",))
        separator = self.separator
        is_character = isinstance(separator, str) and len(separator) == 1 and separator.isascii()
        if separator is not None and (not is_character or separator in '"\r\n'):
            message = f"separator is {separator!r}; give one ASCII character, such as ';'."
            raise InputError(message, ("separator",))
