"""The archives that the user has described, in one file for the window and the command line."""

import ipaddress
import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs

from core.archive.errors import ArchiveError, on_disk
from core.files import write_atomically

FORMAT = 1
OWN_TITLE = "CAPSIGHT"
_PORTS = {"https": 443, "http": 80, "dicom": 104, "dicom-tls": 2762}
_AE_TITLE = re.compile(r"[ -\[\]-~]{1,16}")


@dataclass(frozen=True)
class Archive:
    """It holds no secret. Raises `ArchiveError` if its fields do not go together."""

    name: str
    address: str
    """`https://HOST/PATH` or `http://…` for DICOMweb; `dicom://HOST:PORT` or `dicom-tls://…`."""
    ae_title: str = ""
    own_ae_title: str = OWN_TITLE
    ca_file: str = ""
    """Trusted in place of the system's authorities."""
    client_certificate: str = ""
    client_key: str = ""
    """Empty if the certificate's file holds the key too."""
    user: str = ""
    token: bool = False
    """It signs in with a bearer token."""

    def __post_init__(self) -> None:
        if fault := self._address_fault() or self._fault():
            raise ArchiveError(fault)

    @property
    def scheme(self) -> str:
        return urlsplit(self.address).scheme

    @property
    def host(self) -> str:
        return urlsplit(self.address).hostname or ""

    @property
    def port(self) -> int:
        return urlsplit(self.address).port or _PORTS[self.scheme]

    @property
    def is_web(self) -> bool:
        return self.scheme.startswith("http")

    @property
    def is_encrypted(self) -> bool:
        return self.scheme in ("https", "dicom-tls")

    @property
    def is_exposed(self) -> bool:
        """What is sent to it crosses a network unencrypted."""
        try:
            is_here = ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            is_here = self.host == "localhost"
        return not (self.is_encrypted or is_here)

    @property
    def secret_name(self) -> str:
        """Empty if it needs none."""
        return "token" if self.token else "password" if self.user else ""

    @property
    def whereabouts(self) -> str:
        title = "" if self.is_web else f", AE title {self.ae_title}"
        return f"{self.address}{title}{', not encrypted' * self.is_exposed}"

    def _address_fault(self) -> str:
        """The address is never quoted, since a password may have been typed into it."""
        try:
            parts = urlsplit(self.address)
            if parts.scheme not in _PORTS or not parts.hostname:
                return f"An address starts with {', '.join(f'{one}://' for one in _PORTS)}."
            parts.hostname.encode("idna")
            if parts.port == 0 or re.search(r"[\s\\]", self.address):
                raise ValueError
        except ValueError:
            return "The address is not a host name with a port from 1 to 65535."
        if "@" in self.address or parts.query or parts.fragment:
            return "An address holds no user, password or query."
        return "A DICOM address has no path." if parts.path.strip("/") and not self.is_web else ""

    def _fault(self) -> str:
        if not self.name.strip() or not self.name.isprintable():
            return "An archive needs a name, of printable characters on one line."
        titles = self.ae_title, self.own_ae_title
        if not (self.is_web or all(one.strip() and _AE_TITLE.fullmatch(one) for one in titles)):
            return "A DICOM archive needs both AE titles: 1 to 16 ASCII characters, no backslash."
        if (self.ca_file or self.client_certificate) and not self.is_encrypted:
            return "Certificates need an address that starts with https:// or dicom-tls://."
        if self.client_key and not self.client_certificate:
            return "A client key needs its certificate."
        if self.secret_name and not self.is_web:
            return "Users and tokens are for DICOMweb. A DICOM archive knows Capsight by AE title."
        if self.secret_name and self.is_exposed:
            return f"A {self.secret_name} is not sent to another machine unencrypted. Use https://."
        if self.user and self.token:
            return "An archive takes a user or a token, not both."
        return "A user name holds no colon." if ":" in self.user else ""


def archives_file() -> Path:
    return platformdirs.user_config_path("Capsight", appauthor=False) / "archives.json"


def saved_archives() -> list[Archive]:
    from pydantic import TypeAdapter, ValidationError

    if not (file := archives_file()).exists():
        return []
    try:
        with on_disk(file):
            content = json.loads(file.read_bytes())
        if content["format"] != FORMAT:
            raise ArchiveError(f"This Capsight reads format {FORMAT} only.")
        for entry in content["archives"]:
            if unknown := set(entry) - set(Archive.__annotations__):
                raise ArchiveError(f"An archive has no field {min(unknown)!r}.")
        return TypeAdapter(list[Archive]).validate_python(content["archives"])
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{first['msg']}, at archives/{'/'.join(map(str, first['loc']))}."
    except (KeyError, TypeError):
        cause = 'It needs a "format" and a list of "archives".'
    except ValueError as error:
        cause = f"It is not JSON ({error})."
    except ArchiveError as error:
        cause = str(error)
    raise ArchiveError(f"{file}: {cause}")


def archive_named(name: str) -> Archive:
    archives = saved_archives()
    for archive in archives:
        if archive.name.casefold() == name.casefold():
            return archive
    names = ", ".join(one.name for one in archives)
    hint = f"Choose from {names}." if names else "Add one with `capsight-cli archive add`."
    raise ArchiveError(f"There is no archive named '{name}'. {hint}")


def save_archives(archives: list[Archive]) -> None:
    content = {"format": FORMAT, "archives": [asdict(one) for one in archives]}
    with on_disk(file := archives_file()):
        write_atomically(file, json.dumps(content, indent=2, ensure_ascii=False).encode() + b"\n")
