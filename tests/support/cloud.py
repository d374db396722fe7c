"""smr-ec2, with each instance that moto starts played by an sshd: python cloud.py JOB FLAGS

The addresses that moto makes up are never used, and the commands for a new Ubuntu are never run here.
"""

import base64
import json
import os
import signal
import sys
from pathlib import Path


def user_data(ec2, instance):
    encoded = ec2.describe_instance_attribute(InstanceId=instance, Attribute="userData")["UserData"]["Value"]
    header, settings = base64.b64decode(encoded).decode().split("\n", 1)
    assert header == "#cloud-config"
    return json.loads(settings)


def only_loopback(event, arguments):
    if event == "socket.connect" and arguments[1][0] != "127.0.0.1":
        raise RuntimeError(f"a test may not connect to {arguments[1]}")


def main():
    import boto3

    from smr import run_ec2
    from smr.remote import instances, machines

    plan = json.loads(os.environ["TEST_CLOUD"])

    def boot(instance):
        """What cloud-init does with the keys."""
        folder, port = plan["machines"].pop(0)
        settings = user_data(boto3.client("ec2"), instance["InstanceId"])
        Path(folder, "authorized_keys").write_text("\n".join(settings["ssh_authorized_keys"]))
        Path(folder, "host_key").touch(0o600)
        Path(folder, "host_key").write_text(settings["ssh_keys"]["ed25519_private"])
        return "127.0.0.1", port

    def signal_again(event, arguments):
        """As an impatient user does, just when the request to terminate goes out."""
        if event == "http.client.send" and b"TerminateInstances" in arguments[1]:
            Path(plan["alive"]).with_name("impatient").touch()
            signal.raise_signal(int(os.environ["TEST_SIGNAL_AGAIN"]))

    if "TEST_SIGNAL_AGAIN" in os.environ:
        sys.addaudithook(signal_again)
    sys.addaudithook(only_loopback)
    instances.address_of = boot
    instances.SETUP_COMMANDS = ()
    instances.ALIVE_FILE = plan["alive"]
    instances.ABANDONED_SECONDS = 4
    machines.SIGN_OF_LIFE_SECONDS = 0.2
    run_ec2()


if __name__ == "__main__":
    main()
