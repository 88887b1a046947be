"""The features without a network: graphs, solvers, augmentation, losses and `sslax label`."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.speed.case import Case, Contender
from benchmarks.speed.inputs import COLUMNS, Inputs, features, images

HALF = COLUMNS // 2


def function(call: Callable[..., Any], *names: str) -> Contender:
    """Times `call(*the named functions of sslax, x, y)`."""

    def prepare(given: Inputs) -> Callable:
        import jax

        import sslax

        functions = [getattr(sslax, name) for name in names]
        return lambda: jax.device_get(call(*functions, given.x, given.y))

    return prepare


def on_graph(name: str, classes: Callable = lambda found: found.value.argmax(1)) -> Contender:
    return function(lambda build, solve, x, y: classes(solve(build(x), y, 10)), "knn_graph", name)


def compiled(call: Callable[..., Any], *names: str) -> Contender:
    """Like `function`, but under `jit`, with the inputs already on the device."""

    def prepare(given: Inputs) -> Callable:
        import jax

        import sslax

        jitted = jax.jit(functools.partial(call, *(getattr(sslax, name) for name in names)))
        x, y = jax.device_put((given.x, given.y))
        return lambda: jax.block_until_ready(jitted(x, y))

    return prepare


def estimator(name: str, **options: Any) -> Contender:
    def prepare(given: Inputs) -> Callable:
        from sslax import estimators

        kind = getattr(estimators, name)
        return lambda: kind(**options).fit(given.x, given.y).transduction_

    return prepare


def train(config: str, *settings: str) -> Callable[[Inputs, Path], list[str]]:
    def command(given: Inputs, folder: Path) -> list[str]:
        np.savez(source := folder / "data.npz", x_train=given.x, y_train=given.y)
        return ["train", config, "--data.source", str(source), *settings]

    return command


def label(given: Inputs, folder: Path) -> list[str]:
    header = ",".join([*(f"x{i}" for i in range(COLUMNS)), "class"])
    rows = np.column_stack([given.x, given.y])
    np.savetxt(table := folder / "table.csv", rows, "%.5g", ",", header=header, comments="")
    return ["label", str(table), "--label-column", "class", "--unlabeled=-1"]


def faiss_search(given: Inputs) -> Callable:
    from faiss import IndexHNSWFlat

    def search() -> tuple[np.ndarray, np.ndarray]:
        index = IndexHNSWFlat(COLUMNS, 32)
        index.add(given.x)
        squares, indices = index.search(given.x, 11)
        return indices, np.sqrt(squares.astype(np.float64))

    return search


def graphlearning(method: str) -> dict[str, Contender]:
    def prepare(given: Inputs) -> Callable:
        import graphlearning as gl

        search, known = faiss_search(given), np.flatnonzero(given.y >= 0)

        def fit() -> np.ndarray:
            weights = gl.weightmatrix.knn(given.x, 10, knn_data=search())
            return getattr(gl.ssl, method)(weights).fit_predict(known, given.y[known])

        return fit

    return {"faiss and GraphLearning": prepare}


def sklearn(fit: Callable[[Any, np.ndarray, np.ndarray], Any]) -> dict[str, Contender]:
    def prepare(given: Inputs) -> Callable:
        import sklearn.cluster
        import sklearn.decomposition
        import sklearn.linear_model
        import sklearn.manifold
        import sklearn.mixture
        import sklearn.neighbors
        import sklearn.semi_supervised

        return lambda: fit(sklearn, given.x, given.y)

    return {"scikit-learn": prepare}


def sklearn_spreading(sk: Any, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    model = sk.semi_supervised.LabelSpreading("knn", n_neighbors=10, alpha=0.9, max_iter=1000)
    return model.fit(x, y).transduction_


def sklearn_spectral(sk: Any, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    embedding = sk.manifold.SpectralEmbedding(32, n_neighbors=10, eigen_solver="lobpcg")
    codes = embedding.fit_transform(x)
    codes /= codes.std()
    return sk.linear_model.LogisticRegression().fit(codes[y >= 0], y[y >= 0]).predict(codes)


def sklearn_self_training(sk: Any, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    model = sk.semi_supervised.SelfTrainingClassifier(sk.linear_model.LogisticRegression())
    return model.fit(x, y).predict(x)


def class_means(x: Any, y: Any) -> Any:
    return x[:100].reshape(10, 10, -1).mean(0)


def sklearn_mixture(sk: Any, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return sk.mixture.GaussianMixture(10, means_init=class_means(x, y)).fit_predict(x)


def sklearn_clusters(sk: Any, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return sk.cluster.KMeans(10, init=class_means(x, y)).fit_predict(x)


def sslearn(given: Inputs) -> Callable:
    from sklearn.linear_model import LogisticRegression
    from sslearn.wrapper import CoTraining

    first, second = given.x[:, :HALF], given.x[:, HALF:]
    model = CoTraining(LogisticRegression(), max_iterations=30, random_state=0)
    return lambda: model.fit(first, given.y, X2=second).predict(first, X2=second)


def pillow(given: Inputs) -> Callable:
    from benchmarks.augment_speed import with_pillow

    return lambda: with_pillow(given.x, 2, 0.5)


def strong_view(rand_augment: Callable, cutout: Callable, x: Any, y: Any) -> Any:
    import jax

    return cutout(jax.random.key(0), rand_augment(jax.random.key(1), x))


def batch_of_images(size: str) -> Inputs:
    given = images(size, (32, 32, 3), 10)
    return given._replace(x=given.x[: {"small": 64, "large": 4480}[size]])


def loss_gradient(mixmatch_loss: Callable, sharpen: Callable, x: Any, y: Any) -> Any:
    import jax

    targets = sharpen(jax.nn.softmax(-x), 0.5)
    return jax.grad(lambda logits: mixmatch_loss(logits, targets, logits, targets, 75.0))(x)


def torch_loss_gradient(given: Inputs) -> Callable:
    import torch
    from torch.nn import functional

    x = torch.from_numpy(given.x).requires_grad_()

    def gradient() -> Any:
        targets = (x.detach() / -0.5).softmax(1)
        loss = functional.cross_entropy(x, targets) + 75 * functional.mse_loss(
            x.softmax(1), targets
        )
        return torch.autograd.grad(loss, x)

    return gradient


def positives(size: str) -> Inputs:
    given = features(size, 2)
    known = (given.truth == 1) & (np.arange(len(given.x)) < len(given.x) // 5)
    return given._replace(y=known.astype(int))


def graph_case(name: str, solver: Contender, kind: str, peers: dict[str, Contender]) -> Case:
    ours = {"function": solver, "estimator": estimator(kind)}
    return Case(features, ours, peers, train(f"{name}_digits"))


CASES = {
    "neighbours": Case(
        features,
        {"function": function(lambda search, x, y: search(x, 10), "nearest_neighbors")},
        {"faiss": faiss_search}
        | sklearn(lambda sk, x, y: sk.neighbors.NearestNeighbors().fit(x).kneighbors(None, 10)),
    ),
    "harmonic": graph_case(
        "harmonic", on_graph("harmonic"), "HarmonicClassifier", graphlearning("laplace")
    ),
    "poisson": graph_case(
        "poisson", on_graph("poisson"), "PoissonClassifier", graphlearning("poisson")
    ),
    "spreading": graph_case(
        "spreading",
        on_graph("label_spreading"),
        "LabelSpreadingClassifier",
        sklearn(sklearn_spreading),
    ),
    "mincut": graph_case("mincut", on_graph("multiway_cut", np.asarray), "MinCutClassifier", {}),
    "spectral": graph_case(
        "spectral",
        on_graph("spectral_regression", lambda probs: probs.argmax(1)),
        "SpectralClassifier",
        sklearn(sklearn_spectral),
    ),
    "s3vm": Case(
        functools.partial(features, classes=2),
        {
            "function": compiled(
                lambda solve, x, y: solve(x, (2 * y - 1) * (y >= 0), 1.0, 20 / len(y)),
                "s3vm_switching",
            ),
            "estimator": estimator("S3VMClassifier"),
        },
        command=train("s3vm_digits"),
    ),
    "co_training": Case(
        features,
        {"estimator": estimator("CoTrainingClassifier", views=(HALF, HALF))},
        {"sslearn": sslearn},
        train("co_training_digits"),
    ),
    "co_regularized": Case(
        features,
        {
            "function": compiled(
                lambda solve, x, y: solve([x[:, :HALF], x[:, HALF:]], y, 10, 1.0, 100 / len(y)),
                "co_regularize",
            ),
            "estimator": estimator("CoRegularizedClassifier", views=(HALF, HALF)),
        },
        command=train("co_regularized_digits"),
    ),
    "self_training": Case(
        features,
        {"estimator": estimator("SelfTrainingClassifier")},
        sklearn(sklearn_self_training),
        train("self_training_digits"),
    ),
    "mixture": Case(
        features,
        {
            "function": compiled(lambda fit, x, y: fit(x, class_means(x, y)), "gaussian_mixture"),
            "estimator": estimator("GaussianMixtureClassifier"),
        },
        sklearn(sklearn_mixture),
        train("gaussian_mixture_digits", "--estimator.covariance=full"),
    ),
    "clusters": Case(
        features,
        {
            "function": compiled(lambda fit, x, y: fit(x, class_means(x, y)), "kmeans"),
            "estimator": estimator("ClusterThenLabelClassifier", n_clusters=10, restarts=1),
        },
        sklearn(sklearn_clusters),
        train("cluster_then_label_digits", "--estimator.n_clusters=10", "--estimator.restarts=1"),
    ),
    "pca": Case(
        features,
        {"function": compiled(lambda fit, x, y: fit(x, 8), "pca")},
        sklearn(lambda sk, x, y: sk.decomposition.PCA(8).fit(x)),
    ),
    "pu": Case(positives, {"estimator": estimator("PUClassifier")}),
    "label": Case(features, {}, command=label),
    "rand_augment": Case(
        batch_of_images,
        {"function": compiled(strong_view, "rand_augment", "cutout")},
        {"Pillow, one core": pillow},
    ),
    "losses": Case(
        features,
        {"function": compiled(loss_gradient, "mixmatch_loss", "sharpen")},
        {"PyTorch": torch_loss_gradient},
    ),
}
