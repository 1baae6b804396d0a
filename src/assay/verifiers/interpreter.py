"""The Python that a project's code runs with, made to import from a copy of the project."""

import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from assay.core.errors import UsageError

PythonChoice = str | os.PathLike[str] | None

_ENVIRONMENTS = (".venv", "venv")


@dataclass(frozen=True)
class Interpreter:
    """A project's Python, or with no `program` whichever a command finds."""

    program: Path | None = None

    @classmethod
    def of(cls, root: Path, chosen: PythonChoice = None) -> "Interpreter":
        """`chosen` is a program or a virtual environment. The default is the project's own."""
        if chosen is None:
            own = (root / name / "bin/python" for name in _ENVIRONMENTS)
            return cls(next((each for each in own if each.exists()), None))
        path = Path(chosen).expanduser()
        if not (found := shutil.which(path / "bin/python" if path.is_dir() else os.fspath(chosen))):
            found = shutil.which(path)
        if not found:
            raise UsageError(f"There is no Python at {path}. Name one, or a virtual environment.")
        return cls(Path(os.path.abspath(found)))  # a link's target would be outside its environment

    def prepare(
        self,
        environment: dict[str, str],
        home: Path,
        original: Path,
        copy: Path,
        suspects: Sequence[Path] = (),
    ) -> dict[str, str]:
        """The environment for a program that runs in a `copy`. It writes in the folder `home`.

        If it runs pytest, the objects of the `suspects`, which the model wrote, are inspected.
        """
        (hooks := home / "python").mkdir()
        shutil.copyfile(Path(__file__).with_name("import_probe.py"), hooks / "sitecustomize.py")
        shutil.copyfile(Path(__file__).with_name("equality_probe.py"), hooks / "equality.py")
        (hooks / "folders.json").write_text(json.dumps([original, copy, suspects], default=str))
        imports = filter(None, [str(hooks), environment["PYTHONPATH"]])
        environment = environment | {"PYTHONPATH": os.pathsep.join(imports)}
        if self.program:
            folder = self.program.parent
            if (folder.parent / "pyvenv.cfg").exists():
                environment["VIRTUAL_ENV"] = str(folder.parent)
            else:  # it may have any name
                for name in ("python", "python3"):
                    (hooks / name).symlink_to(self.program)
            environment["PATH"] = os.pathsep.join([str(hooks), str(folder), environment["PATH"]])
        return environment
