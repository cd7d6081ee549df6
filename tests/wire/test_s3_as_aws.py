"""Through the proxy, the rig's MinIO answers as AWS does."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from botocore.exceptions import ClientError

from rig.faults.wire import Action
from rig.servers.recipes.s3 import connect


class Bucket:
    def __init__(self, client, name):
        self.client, self.name = client, name

    def __call__(self, operation, **arguments):
        return getattr(self.client, operation)(Bucket=self.name, **arguments)

    def outcome(self, operation, **arguments):
        try:
            return self(operation, **arguments)["ResponseMetadata"]["HTTPStatusCode"]
        except ClientError as error:
            return error.response["Error"]["Code"]

    def contents(self):
        keys = [item["Key"] for item in self("list_objects_v2").get("Contents", [])]
        return {key: self("get_object", Key=key)["Body"].read() for key in keys}

    def staged(self, key, body):
        upload = {"Key": key, "UploadId": self("create_multipart_upload", Key=key)["UploadId"]}
        etag = self("upload_part", **upload, PartNumber=1, Body=body)["ETag"]
        return {**upload, "MultipartUpload": {"Parts": [{"PartNumber": 1, "ETag": etag}]}}


@pytest.fixture
def through(s3, tap):
    """Makes another proxy, and a client of it."""
    if not s3.server.controllable:
        pytest.skip("a user's server is left to answer in its own way")
    clients = []

    def start():
        proxy, url = tap(s3)
        clients.append(connect(url, **s3.options))
        return proxy, Bucket(clients[-1], s3.bucket)

    yield start
    for client in clients:
        client.close()


def test_conditions_are_checked(through):
    _, bucket = through()
    etag = bucket("put_object", Key="a b+c", Body=b"old")["ETag"]
    bucket("put_object", Key="source", Body=b"new")
    before, copy = bucket.contents(), {"CopySource": f"{bucket.name}/source"}
    failed = "PreconditionFailed"
    assert bucket.outcome("copy_object", Key="a b+c", **copy, IfNoneMatch="*") == failed
    assert bucket.outcome("copy_object", Key="a b+c", **copy, IfMatch='"0"') == failed
    assert bucket.outcome("delete_object", Key="a b+c", IfMatch='"0"') == failed
    assert bucket.outcome("delete_object", Key="absent", IfMatch=etag) == "NoSuchKey"
    assert bucket.outcome("put_object", Key="absent", Body=b"x", IfMatch=etag) == "NoSuchKey"
    staged = bucket.staged("absent", b"x")
    assert bucket.outcome("complete_multipart_upload", **staged, IfMatch=etag) == "NoSuchKey"
    assert bucket.contents() == before

    assert bucket.outcome("copy_object", Key="copy", **copy, IfNoneMatch="*") == 200
    etag = bucket("put_object", Key="a b+c", Body=bytes(500_000), IfMatch=etag)["ETag"]
    assert bucket.outcome("delete_object", Key="a b+c", IfMatch=etag) == 204
    assert bucket.outcome("delete_object", Key="source", IfMatch="*") == 204
    assert bucket.contents() == {"copy": b"new"}


def test_of_rival_copies_through_several_proxies_one_wins(through):
    buckets = [through()[1] for _ in range(4)]
    buckets[0]("put_object", Key="source", Body=bytes(2_000_000))
    copy = {"Key": "k", "CopySource": f"{buckets[0].name}/source", "IfNoneMatch": "*"}
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(lambda bucket: bucket.outcome("copy_object", **copy), buckets))
    assert sorted(map(str, outcomes)) == ["200", *["PreconditionFailed"] * 3]


def test_a_held_request_is_checked_when_it_arrives(through):
    proxy, bucket = through()
    bucket("put_object", Key="source", Body=b"late")
    copy = {"Key": "k", "CopySource": f"{bucket.name}/source", "IfNoneMatch": "*"}
    fault = proxy.arm("s3.CopyObject", Action.HOLD)
    with ThreadPoolExecutor(1) as pool:
        held = pool.submit(bucket.outcome, "copy_object", **copy)
        assert fault.wait(30)
        bucket("put_object", Key="k", Body=b"first")
        assert fault.release()
        assert held.result() == "PreconditionFailed"
    assert bucket.contents()["k"] == b"first"


def test_completing_an_upload_again_succeeds_unless_it_was_aborted(through):
    (proxy, bucket), (_, other) = through(), through()
    completed, aborted = bucket.staged("k", b"same"), bucket.staged("k", b"same")
    proxy.arm("s3.CompleteMultipartUpload", Action.ERROR)
    assert bucket.outcome("complete_multipart_upload", **completed) == "AccessDenied"
    assert bucket.contents() == {}
    etag = bucket("complete_multipart_upload", **completed)["ETag"]
    assert other("complete_multipart_upload", **completed)["ETag"] == etag
    bucket("abort_multipart_upload", Key="k", UploadId=aborted["UploadId"])
    assert bucket.outcome("complete_multipart_upload", **aborted) == "NoSuchUpload"
    bucket("delete_object", Key="k")
    assert bucket.outcome("complete_multipart_upload", **completed) == "NoSuchUpload"


def test_uploads_are_listed_by_prefix_and_only_from_their_bucket(s3, through):
    def listed(**arguments):
        pages = bucket.client.get_paginator("list_multipart_uploads")
        found = pages.paginate(Bucket=s3.bucket, PaginationConfig={"PageSize": 1}, **arguments)
        return found.build_full_result()

    _, bucket = through()
    keys = ["other", "out/a &<", "out/b", "out/b", "out/day/1", "out/day/2"]
    ids = [bucket("create_multipart_upload", Key=key)["UploadId"] for key in keys]
    with s3.server.namespace() as near, closing(connect(near.direct_url, **near.options)) as client:
        client.create_multipart_upload(Bucket=near.bucket, Key="out/foreign")
        assert [upload["Key"] for upload in listed()["Uploads"]] == keys
        assert [upload["UploadId"] for upload in listed(Prefix="out/")["Uploads"]] == ids[1:]
        grouped = listed(Prefix="out/", Delimiter="/")
    assert [upload["Key"] for upload in grouped["Uploads"]] == keys[1:4]
    assert grouped["CommonPrefixes"] == [{"Prefix": "out/day/"}]


def test_a_read_can_be_refused(through):
    proxy, bucket = through()
    bucket("put_object", Key="k", Body=b"value")
    for name in ("HeadObject", "GetObject", "ListObjectsV2"):
        proxy.arm(f"s3.{name}", Action.ERROR)
    assert bucket.outcome("head_object", Key="k") == "403"
    assert bucket.outcome("get_object", Key="k") == "AccessDenied"
    assert bucket.outcome("list_objects_v2") == "AccessDenied"
    assert bucket.contents() == {"k": b"value"}
    assert proxy.connections == 1
