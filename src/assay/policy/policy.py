"""`Policy`: a tuned policy, with any snapshot of memory and classifier, in files or not."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from assay.core.errors import UsageError
from assay.core.files import read_limited, read_text, write_whole
from assay.core.model import Model
from assay.parts.spec import ChosenStrategy
from assay.policy.cascade import void
from assay.policy.classifier import Classifier
from assay.policy.document import FORMAT, Document, digest_of_export

MAX_SNAPSHOT_BYTES = 2**29


class Policy:
    """How to answer, as `tune` found it. `solve` and `compare` take one, or its file."""

    def __init__(
        self,
        document: Document,
        name: str,
        export: str = "",
        models: Iterable[Model] = (),
        classifier: Classifier | None = None,
    ) -> None:
        """Not public: a policy comes from `tune` or from `Policy.load`."""
        self._document, self._name, self._export = document, name, export
        self._classifier = classifier
        self._objects = {each.name: each for each in models}  # those that no name can open again
        self._parts: dict[str, ChosenStrategy] = {}  # the strategies of its stages, once known
        self._types: dict[str, Any] = {}  # its Enum, class or key, if it was tuned in this process

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Policy":
        """Raises `UsageError` if it, or a file beside it, has changed since it was tuned."""
        if not isinstance(path, str | os.PathLike):
            raise UsageError(f"A policy is a Policy or a file's path, not {type(path).__name__}.")
        place, name, export = Path(path).expanduser(), os.fspath(path), ""
        document = Document.from_toml(read_text(place, "the policy"), name)
        if document.promise and document.promise.seal != document.digest:
            raise UsageError(void(name, "the file was edited"))
        if snapshot := document.setup.memory:
            beside = place.with_name(snapshot.file_name)
            export = read_text(beside, "the policy's memory", MAX_SNAPSHOT_BYTES)
            if document.promise and digest_of_export(export) != snapshot.digest:
                raise UsageError(void(name, f"{beside} was edited"))
        classifier = None
        if named := document.setup.classifier:
            beside = place.with_name(named.file_name)
            text = read_text(beside, "the policy's classifier", MAX_SNAPSHOT_BYTES)
            classifier = Classifier.from_json(text, str(beside))
            if document.promise and classifier.digest != named.digest:
                raise UsageError(void(name, f"{beside} was edited"))
        return cls(document, name, export, classifier=classifier)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it, with any memory and classifier beside it. It replaces only a policy."""
        require_replaceable(place := Path(path).expanduser())
        if snapshot := self._document.setup.memory:
            write_whole(place.with_name(snapshot.file_name), self._export)
        if self._classifier and (named := self._document.setup.classifier):
            write_whole(place.with_name(named.file_name), self._classifier.as_json())
        write_whole(place, self._document.as_toml())

    @property
    def promise(self) -> str | None:
        return self._document.promise.says if self._document.promise else None

    @property
    def models(self) -> list[str]:
        """The names of the models that it answers with."""
        return self._document.models

    def __repr__(self) -> str:
        return f"<Policy: {', then '.join(map(str, self._document.stages))}>"


PolicyChoice = Policy | str | os.PathLike[str]


def policy_of(choice: PolicyChoice) -> Policy:
    return choice if isinstance(choice, Policy) else Policy.load(choice)


def require_replaceable(path: Path) -> None:
    if path.exists() and (held := read_limited(path, "the file")) and FORMAT.encode() not in held:
        raise UsageError(f"{path} exists, and is not a policy. Choose another name.")
