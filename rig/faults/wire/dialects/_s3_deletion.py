"""A DeleteObjects request of which one key fails, as happens on AWS under load.

The request is signed, so the key cannot be taken out of it. The proxy deletes the others itself.
"""

from contextlib import closing

from rig.faults.wire.conversation import REFUSED
from rig.faults.wire.dialects._s3_xml import deletion, deletion_result
from rig.servers.recipes.s3 import S3Namespace, connect


def delete_all_but_one(namespace: S3Namespace, document: bytes) -> tuple[bytes, bool]:
    """Return the reply, and whether any key has been deleted.

    If the server has gone, raise EOFError, as its own connection would.
    """
    from botocore.exceptions import BotoCoreError, ClientError

    (kept, *others), is_quiet = deletion(document)
    try:
        with closing(connect(namespace.direct_url, **namespace.options)) as client:
            result = client.delete_objects(Bucket=namespace.bucket, Delete={"Objects": others})
    except BotoCoreError, ClientError:
        raise EOFError from None
    deleted = result.get("Deleted", [])
    failure = {**kept, "Code": "InternalError", "Message": REFUSED.decode()}
    errors = [failure, *result.get("Errors", [])]
    return deletion_result([] if is_quiet else deleted, errors), bool(deleted)
