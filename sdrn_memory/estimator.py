"""The networks as a scikit-learn clusterer. Only this module needs scikit-learn."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sdrn_memory.core.arrays import Floats, Ints
from sdrn_memory.networks import MODELS, Channel, Network

try:
    from sklearn.base import BaseEstimator, ClusterMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(f"{__name__} needs scikit-learn 1.6 or later: {error}") from error


class SDRNClusterer(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Online clustering, with no number of clusters or scaling to choose in advance.

    Args:
        model: "robust", "sdrn" or "quadratic".
        vigilance: Higher makes more, smaller clusters. None takes the model's default.
        channels: The columns of each channel, as indices, a slice or a data frame's names. A key
            is a name, or a `Channel` with a weight or other settings. Columns that are not
            listed are not used. None makes one channel of them all.
        grouped: Whether the clusters are the dendrogram's automatic groups, which can have any
            shape, or the categories themselves. None groups only "quadratic", whose categories
            are small pieces by design.
        model_params: Further keywords for the model, such as `max_categories`.

    Attributes:
        labels_: The cluster of each row of the last `fit` or `partial_fit`, after its groupings.
        categories_: The network's category ids, rising. They stay valid through `resolve`.
        clusters_: The cluster of each of those. Clusters count from 0 without gaps, so a
            `partial_fit` may renumber them.
        network_: The network, for its novelty, dendrogram and `resolve`.

    >>> channels = {Channel("place", weight=2): [0, 1], "colour": [2]}
    >>> clusterer = SDRNClusterer(channels=channels)
    >>> clusterer.fit([[0, 0, 1], [9, 9, 5], [0, 0, 1], [9, 9, 5]]).labels_.tolist()
    [0, 1, 0, 1]
    """

    labels_: Ints

    def __init__(
        self,
        model: str = "robust",
        *,
        vigilance: float | None = None,
        channels: Mapping[str | Channel, Any] | None = None,
        grouped: bool | None = None,
        model_params: Mapping[str, Any] | None = None,
    ) -> None:
        self.model = model
        self.vigilance = vigilance
        self.channels = channels
        self.grouped = grouped
        self.model_params = model_params

    def fit(self, X: Any, y: object = None) -> "SDRNClusterer":
        """Start afresh and learn the rows, once each and in order."""
        return self._learn(X, afresh=True)

    def partial_fit(self, X: Any, y: object = None) -> "SDRNClusterer":
        """Go on learning. Rows given in several calls make the same categories as in one."""
        return self._learn(X, afresh=not self.__sklearn_is_fitted__())

    def predict(self, X: Any) -> Ints:
        """The nearest cluster of each row. Nothing is learned."""
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        return self._clusters_of(self.network_.predict_many(self._split(rows)))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "labels_")

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # joblib may hand over read-only arrays, and even predicting needs scratch space.
        if "network_" in state:
            self.network_ = state["network_"].copy()

    def _learn(self, X: Any, afresh: bool) -> "SDRNClusterer":
        if afresh and self.__sklearn_is_fitted__():
            del self.labels_  # If this fit fails, the old one must not seem to stand.
        rows = validate_data(self, X, dtype=np.float64, reset=afresh)
        if afresh:
            self.network_ = self._new_network()
        network, samples = self.network_, self._split(rows)
        ids = network.resolve_many(network.learn_many(samples))
        self.categories_ = network.categories([]).ids
        self.clusters_ = np.arange(len(network))
        if self.model == "quadratic" if self.grouped is None else self.grouped:
            # Samples sharpen the tree, but only if they are all that the network has seen.
            self.clusters_ = network.dendrogram(samples if afresh else None).groups
        self.labels_ = self._clusters_of(ids)
        return self

    def _clusters_of(self, ids: Ints) -> Ints:
        clusters: Ints = self.clusters_[self.categories_.searchsorted(ids)]
        return clusters

    def _new_network(self) -> Network:
        if self.model not in MODELS:
            raise ValueError(f"model must be one of {', '.join(MODELS)}, not {self.model!r}")
        given = {"x": slice(None)} if self.channels is None else self.channels
        if not isinstance(given, Mapping):
            raise ValueError("channels must map names to columns, as in {'pose': [0, 1]}")
        channels = [key if isinstance(key, Channel) else Channel(key) for key in given]
        self._columns = {
            channel.name: self._indices(channel.name, columns)
            for channel, columns in zip(channels, given.values(), strict=True)
        }
        settings = dict(self.model_params or {})
        if self.vigilance is not None:
            settings["vigilance"] = self.vigilance
        return MODELS[self.model](channels, **settings)

    def _indices(self, channel: str, columns: Any) -> Any:
        if isinstance(columns, slice):
            return columns
        names = list(getattr(self, "feature_names_in_", []))
        try:
            listed = np.atleast_1d(columns).tolist()
            indices = [names.index(each) if isinstance(each, str) else each for each in listed]
            return np.arange(self.n_features_in_)[indices]
        except (ValueError, IndexError):
            raise ValueError(
                f"channel {channel!r}: {columns!r} are not among the columns, "
                f"{names or f'0 to {self.n_features_in_ - 1}'}"
            ) from None

    def _split(self, rows: Floats) -> dict[str, Floats]:
        return {name: rows[:, columns] for name, columns in self._columns.items()}
