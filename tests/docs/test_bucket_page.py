import json
import os

import polars

from tests.support.manual import ROOT, blocks, shell


def test_the_page_leads_from_logs_in_a_bucket_to_a_delta_table(real_bucket, tmp_path):
    logs = list((ROOT / "examples/sql/logs").iterdir())
    for file in logs:
        real_bucket.upload_file(str(file), f"logs/{file.name}")
    (settings,) = blocks("docs/bucket.md", "toml")
    (tmp_path / "floodmark.toml").write_text(settings.replace("my-bucket", real_bucket.name))

    assert "If-Match" in shell("".join(blocks("docs/bucket.md")), tmp_path)

    server = {"aws_endpoint_url": os.environ["AWS_ENDPOINT_URL"], "aws_allow_http": "true"}
    table = polars.read_delta(f"s3://{real_bucket.name}/lake/hits", storage_options=server)
    assert table["hits"].sum() == sum(len(file.read_text().splitlines()) for file in logs)
    (policy,) = map(json.loads, blocks("docs/bucket.md", "json"))
    writable = [
        each.removeprefix("arn:aws:s3:::my-bucket/")[:-1] for each in policy["Statement"][2]["Resource"]
    ]
    assert all(each.key.startswith(("logs/", *writable)) for each in real_bucket.objects.all())
