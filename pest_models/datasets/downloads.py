"""Sources on the web and on Kaggle."""

import json
from pathlib import Path

from pest_models.atomic import whole_or_absent
from pest_models.datasets.cache import hash_bytes
from pest_models.errors import PestflowError
from pest_models.progress import track

TIMEOUT_SECONDS = 60
BLOCK_BYTES = 1 << 20
CONDITION_OF_HEADER = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


def download(url: str, cache: Path, name: str, refresh: bool) -> Path:
    """The file at `url`. With `refresh`, the server is asked whether the cached copy is still current."""
    file = cache / "downloads" / hash_bytes(url.encode())
    conditions_file = file.with_suffix(".json")
    cached = file.exists() and conditions_file.exists()
    if cached and not refresh:
        return file

    import requests

    conditions = json.loads(conditions_file.read_text()) if cached else {}
    try:
        with requests.get(url, headers=conditions, stream=True, timeout=TIMEOUT_SECONDS) as response:
            if response.status_code == requests.codes.not_modified:
                return file
            if not response.ok:
                raise PestflowError(f"{name}: the server answered {response.status_code} {response.reason}")
            if response.headers.get("Content-Type", "").startswith("text/html"):
                raise PestflowError(f"{name} is a web page. Give the link that downloads the archive itself")
            blocks = response.iter_content(BLOCK_BYTES)
            if size := int(response.headers.get("Content-Length", 0)):
                blocks = track(blocks, f"Downloading {name} (MiB)", -(-size // BLOCK_BYTES))
            with whole_or_absent(file) as partial, partial.open("wb") as written:
                written.writelines(blocks)
    except requests.RequestException as error:  # its text may hold the URL's token
        raise PestflowError(f"{name} could not be downloaded ({type(error).__name__})") from None
    headers = response.headers
    with whole_or_absent(conditions_file) as partial:
        partial.write_text(
            json.dumps({ask: headers[h] for h, ask in CONDITION_OF_HEADER.items() if h in headers})
        )
    return file


def download_from_kaggle(handle: str) -> Path:
    """`OWNER/DATASET[/versions/N]` or `competitions/NAME`, through kagglehub's own cache and credentials."""
    try:
        import kagglehub
    except ImportError:
        raise PestflowError(f"kaggle://{handle} needs kagglehub: pip install 'pestflow[kaggle]'") from None
    try:
        if handle.startswith("competitions/"):
            return Path(kagglehub.competition_download(handle.removeprefix("competitions/")))
        return Path(kagglehub.dataset_download(handle.removeprefix("datasets/")))
    except Exception as error:  # kagglehub's errors share no base class
        raise PestflowError(f"kaggle://{handle}: {' '.join(str(error).split())}") from None
