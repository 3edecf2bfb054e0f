"""The base class of the workspace's JSON files, with their format versions and migrations."""

import json
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

from pydantic import BaseModel

from vernacorpus_core.errors import UserError

type Migration = Callable[[dict[str, Any]], dict[str, Any]]

_VERSION_KEY = "format_version"


class DamagedFileError(UserError):
    """A workspace file cannot be parsed."""


class StoredModel(BaseModel):
    """A new field with a default needs no migration. For any other change, append a function to `migrations`."""

    # The function at index i converts the file's JSON object from format version i + 1 to i + 2.
    migrations: ClassVar[Sequence[Migration]] = ()
    # The error message for a damaged file ends with this text.
    damage_remedy: ClassVar[str] = "Delete it, and run the command again."

    @classmethod
    def parse_stored(cls, data: bytes, path: str) -> Self:
        try:
            fields = json.loads(data)
            # Files of the first release have no version key.
            version = fields.pop(_VERSION_KEY, 1)
            if version > len(cls.migrations) + 1:
                raise UserError(f"{path} has format {version}, from a later vernacorpus. Upgrade to open it.")
            for migrate in cls.migrations[version - 1 :]:
                fields = migrate(fields)
            return cls.model_validate_json(json.dumps(fields))
        except (ValueError, TypeError, AttributeError, KeyError) as error:
            raise DamagedFileError(f"{path} is damaged. {cls.damage_remedy}") from error

    def serialize_stored(self) -> bytes:
        fields = json.loads(self.model_dump_json(by_alias=True))
        return json.dumps({**fields, _VERSION_KEY: len(self.migrations) + 1}, indent=1).encode()
