"""What all tests share: no telemetry, no real credentials, and a real S3 server on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest

from tasks import telemetry

os.environ |= telemetry.OFF | {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
}
for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "PREFECT_API_URL", "PREFECT_API_KEY", "PESTFLOW_PROJECT"):
    os.environ.pop(name, None)


def _free_ports(count):
    """Free, as are those 10000 higher, which SeaweedFS also takes. All below the ephemeral range."""
    ports = []
    for port in range(10000 + os.getpid() % 900 * 10, 20000):
        try:
            for taken in (port, port + 10000):
                socket.create_server(("127.0.0.1", taken)).close()
        except OSError:
            continue
        ports.append(port)
        if len(ports) == count:
            return ports
    raise RuntimeError("no free ports")


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    """The address of a SeaweedFS server, and a client for it."""
    if shutil.which("weed") is None:
        pytest.skip("needs SeaweedFS's `weed` on PATH: `micromamba install -c conda-forge seaweedfs`")
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    folder = tmp_path_factory.mktemp("seaweed")
    ports = dict(zip(("s3", "master", "volume", "filer"), _free_ports(4), strict=True))
    command = [
        *(
            "weed",
            "server",
            f"-dir={folder}",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-master.telemetry=false",
        ),
        *("-s3", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64", "-volume.max=1000"),
        *(f"-{part}.port={port}" for part, port in ports.items()),
    ]
    url = f"http://127.0.0.1:{ports['s3']}"
    client = boto3.client(
        "s3", endpoint_url=url, config=Config(retries={"mode": "standard", "max_attempts": 5})
    )
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(command, stdout=log, stderr=log, cwd=folder)
    try:
        deadline = time.monotonic() + 90
        while True:
            try:
                socket.create_connection(("127.0.0.1", ports["s3"])).close()  # boto3 would back off for long
                if not client.list_buckets()["Buckets"]:
                    client.create_bucket(Bucket="ready")
                client.put_object(Bucket="ready", Key="ready", Body=b"ready")
                break
            except (OSError, BotoCoreError, ClientError):
                assert server.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
                time.sleep(0.2)
        yield SimpleNamespace(url=url, client=client)
    finally:
        server.kill()
        server.wait()


@pytest.fixture
def s3(s3_server, monkeypatch):
    """An empty bucket, which boto3 finds through the environment, also in subprocesses."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_server.url)
    bucket = f"test-{uuid.uuid4().hex[:12]}"
    s3_server.client.create_bucket(Bucket=bucket)
    return SimpleNamespace(client=s3_server.client, bucket=bucket, url=f"s3://{bucket}")
