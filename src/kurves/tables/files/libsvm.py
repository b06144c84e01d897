"""LIBSVM and SVMlight text: a label, then `index:value` for each feature that is not zero."""

import io
import re

from kurves.errors import InputError, worded
from kurves.matrices import tidy
from kurves.tables.embeddings import SPARSE_NAME, column_loaders, is_one_feature
from kurves.tables.files.request import Request
from kurves.tables.files.values import column_of
from kurves.tables.table import Loader, Table, of_loaders
from kurves.tables.vector_cells import column_of_rows

_NUMBER = r"[-+]?[\d.]+(?:[eE][-+]?\d+)?"
# Comments and rows of zeros may come before the first row that has a feature.
_START = re.compile(
    rf"(?:\s*+(?:#[^\r\n]*+|{_NUMBER}[ \t]*+)[\r\n])*+"
    rf"\s*+{_NUMBER}(?:[ \t]+qid:\d+)?(?:[ \t]+\d+:{_NUMBER})++[ \t]*(?:[#\r\n]|\Z)"
)
_FROM_ZERO = f"{SPARSE_NAME} from 0"  # Indexes usually count from 1.
_FEATURE = re.compile(r"feature (\d+)")


def is_libsvm(text: str) -> bool:
    return _START.match(text) is not None


def read_libsvm(request: Request, text: str) -> Table:
    """One feature of vectors or a column for each index, and then the label."""
    from sklearn.datasets import load_svmlight_file

    lines = "\n".join(text.splitlines())
    try:
        features, labels = load_svmlight_file(io.BytesIO(lines.encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InputError(
            worded(
                "{path} cannot be read as LIBSVM ({error}). "
                "Give each row as a label, then index:value pairs in rising order.",
                path=request.path,
                error=error,
            )
        ) from error
    # A second table does not mention the features that are zero throughout it.
    wanted = [int(match[1]) for match in map(_FEATURE.fullmatch, request.wanted) if match]
    is_from_zero = 0 in wanted or _FROM_ZERO in request.wanted or (features.indices == 0).any()
    first, name = (0, _FROM_ZERO) if is_from_zero else (1, SPARSE_NAME)
    features.resize(len(labels), max([features.shape[1] - 1, first, *wanted]) + 1)
    rows, label_column = tidy(features)[:, first:], column_of(labels.tolist())
    if is_one_feature(rows, name, "feature", request.wanted):
        vectors = column_of_rows(rows, is_open=True)
        loaders: dict[str, Loader] = {name: lambda: vectors}
    else:
        loaders = column_loaders(rows, "feature", first)
    return of_loaders(loaders | {"label": lambda: label_column}, len(labels), request.path)
