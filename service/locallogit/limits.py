"""Sizes past which input is refused. Each is also a setting."""

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt

from locallogit.errors import Refusal


class Limits(BaseModel):
    max_upload_bytes: PositiveInt = Field(default=2**30, description="Size of an uploaded file")
    max_decompressed_bytes: PositiveInt = Field(default=4 * 2**30, description="Size of an upload once decompressed")
    max_columns: PositiveInt = Field(default=5_000, description="Columns in a dataset")
    max_design_columns: PositiveInt = Field(default=1_000, description="Columns in a design matrix")
    max_design_bytes: PositiveInt = Field(default=4 * 2**30, description="Size of a design matrix, at 8 bytes a cell")
    max_formula_length: PositiveInt = Field(default=10_000, description="Characters in a formula")
    max_nesting: PositiveInt = Field(default=32, description="Depth of nesting in a formula or in JSON")
    max_json_bytes: PositiveInt = Field(default=64 * 2**20, description="Size of a JSON request")
    max_json_rows: PositiveInt = Field(default=100_000, description="Rows in a JSON prediction")
    max_smoothed_terms: PositiveInt = Field(default=10, description="Smoothed terms in a local model")
    max_local_columns: PositiveInt = Field(default=200, description="Columns in a local design")
    max_fit_seconds: PositiveFloat = Field(default=120, description="Estimated cost of one fit, or of its refits")
    max_refits: PositiveInt = Field(default=5_000, description="Fits in a cross-validation: models × folds × repeats")
    max_scored_rows: PositiveInt = Field(default=30_000_000, description="Cross-validated rows × models × repeats")
    max_subgroups: PositiveInt = Field(default=100, description="Values of `by` in an evaluation")
    max_grid_points: PositiveInt = Field(default=100_000, description="Points in an effect grid or a plot")
    max_band_points: PositiveInt = Field(default=10_000, description="Points in a grid with a simultaneous band")

    def refuse_if_slow(self, seconds: float, work: str, hint: str, column: str | None = None) -> None:
        """For work whose cost comes from the formula, and not from the size of the data."""
        if seconds > self.max_fit_seconds:
            detail = (
                f"{work} would take about {in_words(seconds)} of one core, and the limit is {self.max_fit_seconds:g} s."
            )
            raise Refusal("limit_exceeded", detail, hint=f"{hint} Or raise LOCALLOGIT_MAX_FIT_SECONDS.", column=column)


def in_words(seconds: float) -> str:
    """An estimate, to no more precision than it has."""
    for unit, name in ((3600, "hours"), (60, "minutes"), (1, "s")):
        if seconds >= 2 * unit:
            return f"{seconds / unit:,.0f} {name}"
    return f"{seconds:.1g} s"
