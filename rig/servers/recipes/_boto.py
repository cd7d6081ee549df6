"""A boto3 session that has parsed S3's model, which takes a tenth of a second.

That happens on import, so the processes that the suites fork find it done.
"""

import os

import boto3
import botocore.session

# The user's profile and files are about their own account, and could send a request there.
_IGNORED = {"profile": None, "config_file": os.devnull, "credentials_file": os.devnull}
_settings = {name: (None, None, value, None) for name, value in _IGNORED.items()}
session = boto3.Session(botocore_session=botocore.session.Session(_settings))
# This client sends nothing. Its credentials only stop boto3 from searching for some.
_client = session.client("s3", "us-east-1", aws_access_key_id="-", aws_secret_access_key="-")
_client.get_paginator("list_objects_v2")
_client.close()
