"""Check the recipes that cannot be run without Docker or Kubernetes against their tools' own schemas.

Needs `docker-compose` on the path, and `pip install kubernetes-validate` and `pip install --no-deps dask-kubernetes`.
"""

import os
import subprocess
import sys
from importlib.metadata import files
from pathlib import Path

import jsonschema
import yaml

HERE = Path(__file__).parent


def main() -> None:
    secrets = {"AWS_ACCESS_KEY_ID": "placeholder", "AWS_SECRET_ACCESS_KEY": "placeholder"}
    compose = ["docker-compose", "-f", HERE / "compose.yaml", "--profile", "client", "config"]
    resolved = subprocess.run(compose, env=os.environ | secrets, check=True, stdout=subprocess.PIPE).stdout
    services = yaml.safe_load(resolved)["services"]
    tags = [service.get("image", name) for name, service in services.items() if "build" in service]
    if len(tags) != len(set(tags)):
        sys.exit(f"Several services build one image: {tags}")

    built_in = [HERE / "kubernetes" / name for name in ("job.yaml", "network-policy.yaml")]
    subprocess.run([Path(sys.executable).parent / "kubernetes-validate", "--strict", *built_in], check=True)

    (definition,) = (file for file in files("dask-kubernetes") or [] if file.match("crds/daskcluster.yaml"))
    schema = yaml.safe_load(definition.read_text())["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    jsonschema.validate(yaml.safe_load((HERE / "kubernetes/cluster.yaml").read_text()), schema)
    print("The Compose file and the Kubernetes manifests are valid.")


if __name__ == "__main__":
    main()
