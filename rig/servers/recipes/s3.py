"""MinIO, or any S3 endpoint given as http://KEY:SECRET@HOST:PORT. A namespace is a bucket."""

import json
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, suppress
from typing import Any
from urllib.parse import unquote_plus

from rig.servers import urls
from rig.servers.database import Database
from rig.servers.recipe import Recipe, Site
from rig.servers.server import Namespace, Server
from rig.servers.urls import LOOPBACK

_REGION = "us-east-1"


def connect(url: str, **options: Any) -> Any:
    """Make a client from a namespace's URL and options."""
    from botocore.config import Config

    from rig.servers.recipes._boto import session

    if "aws_access_key_id" not in options:
        raise TypeError("Pass the namespace's options, or boto3 would search for credentials.")
    config = Config(
        s3={"addressing_style": "path"},
        proxies={},
        use_dualstack_endpoint=False,
        use_fips_endpoint=False,
        connect_timeout=5,
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    return session.client("s3", endpoint_url=url, **{"config": config, **options})


def uploads(client: Any, bucket: str) -> Iterator[tuple[str, str]]:
    """Yield the key and id of each unfinished upload. MinIO adds those of other buckets."""
    return ((upload["Key"], upload["UploadId"]) for upload in _listed_uploads(client, bucket))


def own_uploads(client: Any, bucket: str, prefix: str = "") -> Iterator[dict[str, Any]]:
    """Yield the unfinished uploads that really are in this bucket, as boto3 describes them."""
    for upload in _listed_uploads(client, bucket):
        if upload["Key"].startswith(prefix):
            where = {"Bucket": bucket, "Key": upload["Key"], "UploadId": upload["UploadId"]}
            with suppress(client.exceptions.NoSuchUpload):
                client.list_parts(**where, MaxParts=1)
                yield upload


def _listed_uploads(client: Any, bucket: str) -> Iterator[dict[str, Any]]:
    markers: dict[str, str] = {}
    while True:
        # XML cannot carry every key. Here boto3 does not decode them, not even to turn a page.
        page = client.list_multipart_uploads(Bucket=bucket, EncodingType="url", **markers)
        for upload in page.get("Uploads", []):
            yield {**upload, "Key": unquote_plus(upload["Key"])}
        if not page.get("IsTruncated"):
            return
        key = unquote_plus(page["NextKeyMarker"])
        markers = {"KeyMarker": key, "UploadIdMarker": page["NextUploadIdMarker"]}


def _separate(url: str) -> tuple[str, dict[str, str]]:
    parts = urls.split(url)
    key, secret = urls.credentials(url)
    if not secret:
        raise ValueError("the URL must hold credentials, as in http://KEY:SECRET@HOST:PORT")
    options = {"aws_access_key_id": key, "aws_secret_access_key": secret, "region_name": _REGION}
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", options


class S3Namespace(Database):
    @property
    def bucket(self) -> str:
        return self.name.replace("_", "-")

    @property
    def place(self) -> str:
        return self.bucket

    def environment(self, url: str) -> dict[str, str]:
        return {
            **super().environment(url),
            "RIG_S3_BUCKET": self.bucket,
            "AWS_ENDPOINT_URL": url,
            "AWS_ENDPOINT_URL_S3": url,
            "AWS_ACCESS_KEY_ID": self.options["aws_access_key_id"],
            "AWS_SECRET_ACCESS_KEY": self.options["aws_secret_access_key"],
            "AWS_SESSION_TOKEN": "",
            "AWS_REGION": self.options["region_name"],
            "AWS_DEFAULT_REGION": self.options["region_name"],
            "AWS_EC2_METADATA_DISABLED": "true",
            # The user's own files could name another endpoint, and hold other keys.
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def address_parts(self, url: str) -> dict[str, str]:
        key, secret = self.options["aws_access_key_id"], self.options["aws_secret_access_key"]
        own = {"user": key, "password": secret, "database": self.bucket}
        return super().address_parts(url) | own

    def create(self) -> None:
        self._client = connect(self.direct_url, **self.options)
        self._client.create_bucket(Bucket=self.bucket)

    def drop(self) -> None:
        with closing(self._client) as client:
            self.empty(client)
            client.delete_bucket(Bucket=self.bucket)

    def whereabouts(self, url: str) -> str:
        return str(self._client.list_objects_v2(Bucket=self.bucket, MaxKeys=1)["Name"])

    def leftovers(self) -> list[str]:
        with closing(connect(self.direct_url, **self.options)) as client:
            return [f"multipart upload of {key!r}" for key, _ in self._uploads(client)]

    def empty(self, client: Any) -> None:
        for key, upload in list(self._uploads(client)):
            client.abort_multipart_upload(Bucket=self.bucket, Key=key, UploadId=upload)
        pages = client.get_paginator("list_objects_v2").paginate(Bucket=self.bucket)
        # One at a time, because old MinIO and new boto3 disagree on the bulk call's checksum.
        for key in [item["Key"] for page in pages for item in page.get("Contents", [])]:
            client.delete_object(Bucket=self.bucket, Key=key)

    def _uploads(self, client: Any) -> Iterator[tuple[str, str]]:
        return ((upload["Key"], upload["UploadId"]) for upload in own_uploads(client, self.bucket))


class S3(Recipe):
    name = "s3"
    driver = "boto3"
    default_port = 80
    client_variables = ("AWS_*", "BOTO_CONFIG", "MINIO_*_KEY", "MINIO_ROOT_*", "MC_HOST_*")
    password_variables = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
    executables = ("minio",)
    conda = ("minio-server=2025.01.20.14.49.07",)
    compose_port = 9000

    def environment(self, site: Site) -> dict[str, str]:
        return {
            "MINIO_ROOT_USER": "rig",
            "MINIO_ROOT_PASSWORD": site.password,
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_BROWSER": "off",
            # A killed server loses nothing by this: its writes are with the kernel.
            "MINIO_API_ODIRECT": "off",
        }

    def command(self, site: Site) -> list[str]:
        address = f"--address={site.bind}:{site.port}"
        return [site.programs.main, "server", "--quiet", address, site.data]

    def url(self, site: Site) -> str:
        return f"http://rig:{site.password}@{LOOPBACK}:{site.port}"

    def probe(self, url: str) -> tuple[str, str | None]:
        from botocore.auth import S3SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials
        from botocore.httpsession import URLLib3Session

        endpoint, _ = _separate(url)

        def get(path: str) -> Any:
            # Not through a client, whose retries back off for seconds while MinIO starts.
            request = AWSRequest("GET", endpoint + path)
            S3SigV4Auth(Credentials(*urls.credentials(url)), "s3", _REGION).add_auth(request)
            with closing(URLLib3Session(timeout=10)) as session:
                return session.send(request.prepare())

        if (buckets := get("/")).status_code != 200:
            raise ConnectionError(f"listing buckets gave {buckets.status_code}: {buckets.text}")
        if "ListAllMyBucketsResult" not in buckets.text:
            # There the rig's buckets would be objects in the user's own.
            raise ValueError("its host is that of one bucket; give the endpoint of the service")
        product = buckets.headers.get("Server", "S3")
        if product == "MinIO" and (about := get("/minio/admin/v3/info")).status_code == 200:
            return product, json.loads(about.content)["servers"][0]["version"]
        return product, None

    def namespace(self, server: Server, name: str) -> AbstractContextManager[Namespace]:
        return S3Namespace(server, name, *_separate(server.url)).lend()


recipe = S3()
