"""Ridge regressions on the tasks' text or features. No task's own target informs its prediction."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse, special, stats
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.kernel_approximation import Nystroem

from crowdbp.runtime.arrays import Floats, Ints, slices
from crowdbp.runtime.progress import step

# From centred targets and weights of 0 or 1, a row a task, to as many predictions.
Learner = Callable[[Floats, Floats], Floats]

# These scripts put no space between words, so each letter is a token, and pairs stand for words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = rf"[{_UNSPACED}]|[\w--[{_UNSPACED}]]{{1,40}}|[^\w\s]"
TEXT_PENALTY = 2.0  # where a text's likeness to itself is 1
HEAVIEST = 40.0  # the most that one term adds to all the texts' likeness to themselves
FOLDS, FEWEST_FOLDS, FOLD_ROWS = 20, 2, 1_200_000  # folds times cells stay near the last
# Steps of conjugate gradients. A large job takes fewer, so that steps times cells stay near WORK.
STEPS, FEWEST_STEPS, WORK = 30, 12, 30_000_000
SOLVED = 0.02  # a residual that is small enough
LANDMARKS, FEWEST_LANDMARKS, CELLS = 1000, 200, 50_000_000  # likewise, landmarks times tasks
PENALTIES = np.logspace(-1, 3, 9)
_ROWS, _COLUMNS = 1 << 13, 32  # handled at once


def of_text(text: pl.Series) -> list[Learner]:
    """Texts are alike by their words, their pairs of words, and the pieces of their words."""
    words, pairs, vocabulary = _count(text)
    terms = _tf_idf(sparse.hstack([words, pairs], format="csr"))
    del pairs
    # Pieces are counted once a word of the vocabulary, and never multiplied out to every text.
    cut = CountVectorizer(analyzer="char_wb", ngram_range=(3, 5), dtype=np.float32)
    pieces = cut.fit_transform(vocabulary)
    texts_with = np.minimum(pieces.sign().T @ words.getnnz(0), len(text))
    rarity = 1 + np.log((1 + len(text)) / (1 + texts_with))
    pieces = (pieces @ sparse.diags(rarity, dtype=np.float32))[:, texts_with > 1]
    words.data = 1 + np.log(words.data)
    parts = (words[part] @ pieces for part in slices(len(text), _ROWS))
    norms = np.sqrt(np.concatenate([_squares(part, 1) for part in parts]))
    words = sparse.diags(1 / np.maximum(norms, 1), dtype=np.float32) @ words
    terms = _capped(terms, _squares(terms, 0))
    words = _capped(words, _squares(words, 0) * _squares(pieces, 1))
    pieces = _capped(pieces, pieces.power(2).T @ _squares(words, 0))

    def likeness(v: Floats) -> Floats:
        found: Floats = terms @ (terms.T @ v) + words @ (pieces @ (pieces.T @ (words.T @ v)))
        return found / 2

    return [lambda targets, known: _out_of_fold(likeness, targets, known)]


def _squares(table: Any, axis: int) -> Floats:
    return np.ravel(table.power(2).sum(axis))


def _capped(table: Any, weight: Floats) -> Any:
    """Shrink the commonest terms, which would slow the solver and have evidence to spare."""
    return table @ sparse.diags(np.sqrt(HEAVIEST / np.maximum(weight, HEAVIEST)), dtype=np.float32)


def _count(text: pl.Series) -> tuple[Any, Any, list[str]]:
    """Texts by words, texts by pairs of words, and the words."""
    lists = text.str.normalize("NFKC").str.to_lowercase().str.extract_all(_TOKEN)
    row = np.repeat(np.arange(len(text), dtype=np.int32), lists.list.len().to_numpy())
    tokens = lists.explode().drop_nulls()
    vocabulary = tokens.unique().sort()
    word = tokens.cast(pl.Enum(vocabulary)).to_physical().to_numpy().astype(np.int64)
    del lists, tokens
    follows = row[1:] == row[:-1]
    pair = pl.Series((word[:-1] * len(vocabulary) + word[1:])[follows]).rank("dense").to_numpy()

    def table(row: Ints, column: Ints) -> Any:
        shape = len(text), int(column.max(initial=0)) + 1
        return sparse.csr_matrix((np.ones(len(row), np.float32), (row, column)), shape)

    return table(row, word), table(row[1:][follows], pair), vocabulary.to_list()


def _tf_idf(counts: Any) -> Any:
    """A term of one text alone says nothing of any other."""
    shared = counts[:, counts.getnnz(0) > 1]
    return TfidfTransformer(sublinear_tf=True).fit_transform(shared) if shared.nnz else shared


def _out_of_fold(likeness: Callable[[Floats], Floats], targets: Floats, known: Floats) -> Floats:
    """Kernel ridge regression, with a column for each fold of each target."""
    n, k = targets.shape
    folds = int(np.clip(FOLD_ROWS // (n * k), FEWEST_FOLDS, FOLDS))
    fold, found = np.random.default_rng(0).permutation(n) % folds, np.zeros((n, k), np.float32)
    steps = int(np.clip(WORK // (n * k * folds), FEWEST_STEPS, STEPS))
    for part in slices(folds * k, _COLUMNS):
        held, target = np.divmod(np.arange(part.start, part.stop), k)
        out = fold[:, None] == held
        used = (~out * known[:, None]).astype(np.float32)
        # The mean of all tasks would tell of those held out, if faintly.
        own = targets[:, target].astype(np.float32)
        own -= (own * used).sum(0) / np.maximum(used.sum(0), 1)
        predicted = likeness(_solve(likeness, used, own * used, steps)) * out
        for column, j in enumerate(target):
            found[:, j] += predicted[:, column]
    return found


def _solve(
    likeness: Callable[[Floats], Floats], used: Floats, residual: Floats, steps: int
) -> Floats:
    """Conjugate gradients on every column at once. Stopping early only adds to the penalty."""
    solution, direction = np.zeros_like(residual), residual.copy()
    size = start = np.einsum("ij,ij->j", residual, residual)
    for _ in range(steps):
        if (size <= SOLVED**2 * start).all():
            break
        step("Learning from the text")
        image = likeness(direction) * used + TEXT_PENALTY * direction
        length = size / (np.einsum("ij,ij->j", direction, image) + 1e-30)
        solution += length * direction
        residual -= length * image
        size, before = np.einsum("ij,ij->j", residual, residual), size
        direction = residual + size / (before + 1e-30) * direction
    return solution


def of_features(features: Floats) -> list[Learner]:
    """A linear regression, and one with a Gaussian kernel. Ranks undo units and outliers."""
    n, d = features.shape
    x = np.empty((n, d), np.float32)
    for j in range(d):
        x[:, j] = special.ndtri((stats.rankdata(features[:, j]) - 0.5) / n)
    x -= x.mean(0)
    x /= np.sqrt(np.einsum("ij,ij->", x, x, dtype=np.float64) / n) + 1e-30
    landmarks = min(n, int(np.clip(CELLS // n, FEWEST_LANDMARKS, LANDMARKS)))
    kernel = Nystroem(gamma=0.5, n_components=landmarks, random_state=0).fit(x)
    curved = np.empty((n, landmarks), np.float32)
    for part in slices(n, _ROWS):
        curved[part] = kernel.transform(x[part])
    curved -= curved.mean(0)
    return [_left_out(design) for design in ([x, curved] if d <= 4 * LANDMARKS else [curved])]


def _left_out(x: Floats) -> Learner:
    """Ridge regression with each task left out, exactly, at the penalty that predicts best."""

    def learn(targets: Floats, known: Floats) -> Floats:
        parts, y = list(slices(len(x), _ROWS)), (targets * known[:, None]).astype(np.float32)
        gram = np.zeros((x.shape[1], x.shape[1]))
        for part in parts:
            rows = x[part][known[part] > 0]
            gram += rows.T @ rows
        spectrum, axes = np.linalg.eigh(gram)
        shrink = (1 / (spectrum.clip(0)[:, None] + PENALTIES)).astype(np.float32)
        axes = axes.astype(np.float32)
        moments, found = axes.T @ (x.T @ y), np.empty((len(PENALTIES), *y.shape), np.float32)
        for part in parts:
            step("Learning from the features")
            turned = x[part] @ axes
            leverage = np.minimum(turned**2 @ shrink * known[part, None], 0.999).T[:, :, None]
            fitted = turned @ (shrink.T[:, :, None] * moments)
            found[:, part] = (fitted - leverage * y[part]) / (1 - leverage)
        best: Floats = min(found, key=lambda each: float(known @ ((each - y) ** 2).sum(1)))
        return best

    return learn
