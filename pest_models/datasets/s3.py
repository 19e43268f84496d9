"""Reaching S3, and the objects of a source there. Credentials, region and endpoint are boto3's own."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pest_models.atomic import whole_or_absent
from pest_models.datasets.cache import hash_bytes
from pest_models.errors import PestflowError

CONNECTIONS = 16


@dataclass(frozen=True, slots=True)
class S3Object:
    client: Any
    bucket: str
    key: str
    size: int
    etag: str

    def place_in(self, cache: Path) -> str:
        key = hash_bytes(f"{self.bucket}/{self.key} {self.size} {self.etag}".encode())
        return f"{cache}/objects/{key[:2]}/{key}"

    def download(self, target: Path) -> None:
        """Fails if the object changed since it was listed, so a cached file always matches its ETag."""
        with explained(f"s3://{self.bucket}/{self.key}"), whole_or_absent(target) as partial:
            response = self.client.get_object(Bucket=self.bucket, Key=self.key, IfMatch=f'"{self.etag}"')
            with partial.open("wb") as written:
                shutil.copyfileobj(response["Body"], written, 1 << 20)


def list_objects(url: str) -> dict[str, S3Object]:
    """The objects under a prefix by relative name, or under "" the one object that `url` names."""
    bucket, _, key = url.removeprefix("s3://").partition("/")
    with explained(url):
        client = connect()

        def pages(prefix: str, **paging: int) -> Iterator[S3Object]:
            paginator = client.get_paginator("list_objects_v2")
            for page in paginator.paginate(Bucket=bucket, Prefix=prefix, PaginationConfig=paging):
                for item in page.get("Contents", ()):
                    if not item["Key"].endswith("/"):
                        yield S3Object(client, bucket, item["Key"], item["Size"], item["ETag"].strip('"'))

        folder = f"{key.rstrip('/')}/" if key else ""  # or `plot1` would also take `plot10`
        objects = {item.key.removeprefix(folder): item for item in pages(folder)}
        if key and not objects:
            objects = {item.key.removeprefix(key): item for item in pages(key, MaxItems=1) if item.key == key}
    if not objects:
        raise PestflowError(f"{url} holds no objects")
    return objects


def connect() -> Any:
    import boto3
    from botocore import UNSIGNED
    from botocore.config import Config

    session = boto3.Session()
    config = Config(max_pool_connections=CONNECTIONS, retries={"mode": "standard"}, connect_timeout=10)
    if session.get_credentials() is None:  # a public bucket needs none
        config = config.merge(Config(signature_version=UNSIGNED))
    return session.client("s3", config=config)


@contextmanager
def explained(url: str) -> Iterator[None]:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise PestflowError(f"{url}: {' '.join(str(error).split())}") from None
