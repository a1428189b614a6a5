"""Splitting a multipart reply as it arrives. dicomweb-client would hold and parse each part."""

from collections.abc import Iterable, Iterator

MOST_HEADER_BYTES = 2**16


class MultipartError(Exception):
    """It is malformed, or it ends before its closing boundary."""


def pieces(chunks: Iterable[bytes], boundary: bytes) -> Iterator[tuple[memoryview, bool]]:
    """The parts' contents in order, each piece with whether it is the last of its part."""
    stream, delimiter = iter(chunks), b"\r\n--" + boundary
    data, start, in_part = b"\r\n", 0, False

    def read_on() -> None:
        nonlocal data, start
        if (chunk := next(stream, None)) is None:
            raise MultipartError
        data, start = data[start:] + chunk, 0

    while True:
        while (end := data.find(delimiter, start)) < 0:
            safe = max(start, len(data) - len(delimiter) + 1)
            if in_part and safe > start:
                yield memoryview(data)[start:safe], False
            start = safe
            read_on()
        if in_part:
            yield memoryview(data)[start:end], True
        start = end + len(delimiter)
        while not data.startswith(b"--", start) and (end := data.find(b"\r\n\r\n", start)) < 0:
            if len(data) - start > MOST_HEADER_BYTES:
                raise MultipartError
            read_on()
        if data.startswith(b"--", start):
            return
        start, in_part = end + 4, True
