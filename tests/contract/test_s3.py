from contextlib import closing
from functools import partial
from itertools import count

import pytest

from rig.adapters.s3 import S3Sink, S3Source, reading
from rig.contracts import SinkContract, SourceContract, SourceSubject
from rig.servers.recipes.s3 import connect
from tests.contract.awkward import (
    NAME,
    AwkwardSink,
    AwkwardSource,
)
from tests.contract.support import json_lines, watched_subject


class TestS3Sink(SinkContract, AwkwardSink):
    capabilities = S3Sink.capabilities

    @pytest.fixture
    def subject(self, s3):
        yield from watched_subject(S3Sink, reading, s3, s3.bucket, f"{NAME}/")


class TestS3Source(SourceContract, AwkwardSource):
    capabilities = S3Source.capabilities

    @pytest.fixture
    def subject(self, s3):
        numbers = count()

        def put(body):
            client.put_object(Bucket=s3.bucket, Key=f"{NAME}/{next(numbers):06}", Body=body)

        with closing(connect(s3.direct_url, **s3.options)) as client:
            yield SourceSubject(
                partial(S3Source, s3.url, s3.bucket, f"{NAME}/", **s3.options),
                lambda records: put(json_lines(records)),
                trim=partial(s3.empty, client),
                write_malformed=partial(put, b'{"key": "cut sho'),
            )


def test_another_buckets_upload_is_no_leftover(s3):
    with s3.server.namespace() as other, closing(connect(s3.direct_url, **s3.options)) as client:
        client.create_multipart_upload(Bucket=other.bucket, Key=NAME)
        assert other.leftovers() == [f"multipart upload of {NAME!r}"]
        assert s3.leftovers() == []
