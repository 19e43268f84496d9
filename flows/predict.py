"""Prediction as a flow, for photos that arrive in a folder or a bucket."""

from datetime import datetime
from pathlib import Path

from prefect import flow
from prefect.artifacts import create_markdown_artifact

from flows.log import say
from tasks import telemetry


@flow(name="pestflow", persist_result=False)
def predict(
    model: str,
    photos: list[str],
    out: str | None = None,
    min_score: float | None = None,
    fields: str | None = None,
    threshold: float | str | None = None,
) -> None:
    """Count insects or name diseases in new photos.

    Args:
        model: A model folder or a published model, such as published/aphids or s3://bucket/models/aphids.
        photos: Files, folders, archives or s3:// addresses.
        out: The folder for the results. By default a new one under predictions/.
        min_score: In place of the model's own threshold.
        fields: As `pestflow predict --fields`.
        threshold: As `pestflow predict --threshold`.
    """
    telemetry.turn_off()
    from pest_models.inference import prediction

    folder = Path(out or f"predictions/{datetime.now():%Y%m%d-%H%M%S-%f}")
    summary = str(
        prediction.predict(
            model,
            photos,
            folder,
            min_score=min_score,
            fields=Path(fields) if fields else None,
            threshold=threshold,
        )
    )
    say(summary)
    create_markdown_artifact("".join(f"    {line}\n" for line in summary.splitlines()), key="prediction")
