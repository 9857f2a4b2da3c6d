"""The linearised variance of a survey design: clusters drawn with replacement within strata, as in R's svyglm."""

from typing import TYPE_CHECKING

import numpy as np

from locallogit.arrays import Floats, Integers

if TYPE_CHECKING:
    from scipy.sparse import csc_array


class SurveyDesign:
    """`clusters` gives each row's cluster, and `cluster_strata` the stratum of every cluster, with rows or not."""

    def __init__(self, clusters: Integers, cluster_strata: Integers) -> None:
        self.clusters = clusters
        self.cluster_strata = cluster_strata
        self._stratum_sizes = sizes = np.maximum(np.bincount(cluster_strata), 1)
        self._stretch = np.sqrt(sizes / np.maximum(sizes - 1, 1))

    def degrees_of_freedom(self) -> int:
        """Clusters less strata, among those that hold rows."""
        present = np.bincount(self.clusters, minlength=len(self.cluster_strata)) > 0
        return int(present.sum() - np.count_nonzero(np.bincount(self.cluster_strata[present])))

    def shares(self, residuals: Floats) -> tuple["csc_array", "csc_array"]:
        """For a sparse design Z: the A and B, of clusters and of strata, that make `meat` (AZ)ᵀAZ − (BZ)ᵀBZ."""
        from scipy.sparse import csc_array

        strata, rows = self.cluster_strata[self.clusters], np.arange(len(residuals) + 1)
        stretched = residuals * self._stretch[strata]
        by_stratum = stretched / np.sqrt(self._stratum_sizes)[strata]
        return csc_array((stretched, self.clusters, rows)), csc_array((by_stratum, strata, rows))

    def meat(self, design: Floats, residuals: Floats, rows: Integers | slice | None = None) -> Floats:
        """The variance of the total score Σ residual·z, for each fit. Rows outside `rows` score zero.

        `design` has shape (columns, rows) and `residuals`, weights included, (fits, rows).
        """
        clusters, strata = self.clusters, self.cluster_strata
        if rows is not None:
            touched, clusters = np.unique(clusters[rows], return_inverse=True)
            strata = strata[touched]
        sizes, stretch = self._stratum_sizes, self._stretch[strata]
        meat = np.empty((len(residuals), len(design), len(design)))
        totals = np.empty((len(design), len(strata)))
        for fit, residual in enumerate(residuals):
            for total, column in zip(totals, design, strict=True):
                np.multiply(np.bincount(clusters, column * residual, len(strata)), stretch, out=total)
            stratum_totals = np.array([np.bincount(strata, total, len(sizes)) for total in totals])
            meat[fit] = totals @ totals.T - (stratum_totals / sizes) @ stratum_totals.T
        return meat
