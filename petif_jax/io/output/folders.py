"""Publishes results whole or not at all, and never deletes a file that it did not write."""

import hashlib
import json
import logging
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from petif_jax.errors import InputError
from petif_jax.io.reading import PathLike

MANIFEST = ".petif-files.json"  # the kind and hash of each file that was published in a folder
_OWN = ".petif-"  # begins the names of a lock and of unfinished results
_PARTIAL = f"{_OWN}partial-"


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Yields a path to write to, which replaces `path` once the block has ended without an error."""
    path = Path(path)
    partial = path.parent / _partial_name() / path.name  # the same name, because gzip records it
    try:
        with _blaming(path):
            partial.parent.mkdir(parents=True)
            yield partial
            partial.replace(path)
    finally:
        shutil.rmtree(partial.parent, ignore_errors=True)


@contextmanager
def new_directory(path: PathLike, *, overwrite: bool = False, kind: str = "") -> Iterator[Path]:
    """Yields an empty folder whose files appear in `path` once the block has ended without an error.

    With `overwrite`, new files replace those that were published under their names, and what is left of
    an earlier result of the same `kind` is removed. Any other file stays; if it has the name of a new
    one, it is renamed to `kept-1-NAME`.
    """
    target = Path(path)
    check_target(target, overwrite=overwrite)
    home = target if target.is_dir() else target.parent
    staging = home / _partial_name()
    try:
        with _blaming(target):
            staging.mkdir(parents=True)
            yield staging
            _check_free(target, overwrite)  # another run may have finished first
            new = {file.relative_to(staging).as_posix(): [kind, file_hash(file)] for file in _files(staging)}
            earlier = _manifest(target)
            stale = {name: own for name, own in earlier.items() if name in new or (kind and own[0] == kind)}
            staying = {name: own for name, own in earlier.items() if name not in stale}
            (staging / MANIFEST).write_text(json.dumps(staying | new), encoding="utf-8")
            if target.is_dir():
                _merge(staging, target, _unchanged(target, stale))
            else:
                staging.rename(target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def check_target(path: PathLike, *, overwrite: bool = False) -> None:
    """Refuses a place that `new_directory` would refuse, so that a long run can fail before it starts."""
    target = Path(path)
    _check_free(target, overwrite)
    # Only a trial tells: permissions say nothing of a read-only mount, a quota or a file on the way.
    home = next(folder for folder in (target, *target.absolute().parents) if os.path.lexists(folder))
    trial = home / _partial_name()
    try:
        (trial / target.absolute().relative_to(home.absolute()).name).mkdir(parents=True)
    except OSError as error:
        raise InputError(f"{target}: cannot be written ({error.strerror}); choose another folder") from error
    finally:
        shutil.rmtree(trial, ignore_errors=True)


def _check_free(target: Path, overwrite: bool) -> None:
    if os.path.lexists(target) and not target.is_dir():
        raise InputError(f"{target}: is a file; results need a folder")
    if os.path.lexists(target) and not overwrite:
        names = (file.name for file in target.iterdir())
        if any(name == MANIFEST or not name.startswith(_OWN) for name in names):
            raise InputError(f"{target}: is not empty; choose another folder or pass `overwrite`")


def _merge(staging: Path, target: Path, earlier: list[Path]) -> None:
    """Moves the earlier files out and the new ones in. An error or interrupt moves everything back."""
    new = [file.relative_to(staging) for file in _files(staging)]
    # Outside `staging`, so that they outlive it if they cannot be moved back.
    replaced = target / f"{_partial_name()}-replaced"
    in_the_way = {blocker for name in new if (blocker := _blocker(target, name))} - set(earlier)
    kept = [(file, _free_name(file)) for file in sorted(in_the_way)]
    moves = [(file, replaced / file.relative_to(target)) for file in earlier]
    moves += kept + [(staging / name, target / name) for name in sorted(new, key=_publishing_order)]
    begun = []
    try:
        for source, destination in moves:
            destination.parent.mkdir(parents=True, exist_ok=True)
            begun.append((source, destination))
            source.rename(destination)
    except BaseException:
        for source, destination in reversed(begun):
            if not os.path.lexists(source):
                destination.rename(source)
                _prune(destination.parent, target)
        shutil.rmtree(replaced, ignore_errors=True)
        raise
    shutil.rmtree(replaced, ignore_errors=True)
    for file in earlier:
        _prune(file.parent, target)
    for file, renamed in kept:
        logging.getLogger(__name__).warning(
            "%s was not written by petif; it is kept as %s", file, renamed.name
        )


def _publishing_order(name: Path) -> tuple[bool, int]:
    """The manifest first, so that a killed run's files are known; the top folder's tables last."""
    return name != Path(MANIFEST), -len(name.parts)


def _manifest(target: Path) -> dict[str, list[str]]:
    try:
        entries = json.loads((target / MANIFEST).read_text(encoding="utf-8"))
        return {name: [kind, digest] for name, (kind, digest) in entries.items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


def _unchanged(target: Path, published: dict[str, list[str]]) -> list[Path]:
    """The manifest, and those of its files that lie inside `target` and have not been edited since."""
    root = target.resolve()
    files = [
        target / name
        for name, (_, digest) in published.items()
        if (file := root / name).is_file()
        and root in file.parents
        and file.resolve() == file  # no link or `..` on the way
        and file_hash(file) == digest
    ]
    return [*files, target / MANIFEST] if (target / MANIFEST).is_file() else files


def _blocker(target: Path, name: Path) -> Path | None:
    """What stands at a new file's place, or at that of a folder above it."""
    for folder in reversed(name.parents[:-1]):
        if (target / folder).is_symlink() or (target / folder).is_file():
            return target / folder
    return target / name if os.path.lexists(target / name) else None


def _free_name(file: Path) -> Path:
    names = (file.with_name(f"kept-{number}-{file.name}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


def _prune(folder: Path, target: Path) -> None:
    """Removes the folders that a move has left empty."""
    with suppress(OSError):
        while target in folder.parents:
            folder.rmdir()
            folder = folder.parent


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _partial_name() -> str:
    return f"{_PARTIAL}{uuid.uuid4().hex[:12]}"


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Names `path` in an error that names no file or a temporary one, as a full disk's does."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or _PARTIAL in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
