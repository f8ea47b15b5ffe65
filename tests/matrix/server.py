"""Run a throw-away Synapse on the loopback port given, until standard input closes.

The second argument is the token of an application service, with which tests act for anybody and date their messages.
"""

import json
import os
import shutil
import sys
import tempfile
import threading
from pathlib import Path

from synapse.app import homeserver

port, service_token = int(sys.argv[1]), sys.argv[2]
folder = Path(tempfile.mkdtemp(prefix="pinward-synapse-"))
unlimited = {"per_second": 1000, "burst_count": 1000}
service = {
    "id": "people",
    "url": None,
    "as_token": service_token,
    "hs_token": "unused",
    "sender_localpart": "people",
    "rate_limited": False,
    "namespaces": {kind: [{"regex": ".*", "exclusive": False}] for kind in ("users", "aliases")},
}
listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http", "resources": [{"names": ["client"]}]}
config = {
    "server_name": "test",
    "report_stats": False,
    "listeners": [listener],
    "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
    "media_store_path": str(folder / "media"),
    "signing_key": "ed25519 a " + "A" * 43,
    "macaroon_secret_key": "made-up",
    "trusted_key_servers": [],
    "federation_domain_whitelist": [],
    "app_service_config_files": [str(folder / "service.yaml")],
    "log_config": str(folder / "log.yaml"),
    "bcrypt_rounds": 4,
    "enable_registration": True,
    "enable_registration_without_verification": True,
    "presence": {"enabled": False},
    "push": {"enabled": False},
    "rc_message": unlimited,
    "rc_registration": unlimited,
    "rc_room_creation": unlimited,
    "rc_joins": {"local": unlimited},
    "rc_joins_per_room": unlimited,
    "rc_invites": {"per_room": unlimited, "per_user": unlimited, "per_issuer": unlimited},
}
log = {
    "version": 1,
    "handlers": {"stderr": {"class": "logging.StreamHandler"}},
    "root": {"level": "ERROR", "handlers": ["stderr"]},
}
for name, content in {"service": service, "homeserver": config, "log": log}.items():
    (folder / f"{name}.yaml").write_text(json.dumps(content))


def end_with_the_tests() -> None:
    """All tests share this server, so none of them can be the one to end it."""
    sys.stdin.read()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


threading.Thread(target=end_with_the_tests, daemon=True).start()
sys.argv[1:] = ["--config-path", str(folder / "homeserver.yaml")]
homeserver.main()
