"""A boto3 session that has parsed S3's model, which takes a tenth of a second.

That happens on import, so the processes that the suites fork find it done.
"""

import boto3

session = boto3.Session()
# This client sends nothing. Its credentials only stop boto3 from searching for some.
_client = session.client("s3", "us-east-1", aws_access_key_id="-", aws_secret_access_key="-")
_client.get_paginator("list_objects_v2")
_client.close()
