# A scheduler, workers and MinIO on one machine. docs/clusters.md has the commands.
# The scheduler speaks only TLS, and both published ports are bound to loopback.
name: hardist

x-hardist: &hardist
  image: hardist
  pull_policy: never
  # The owner of the private key, which nobody else may read.
  user: "${HARDIST_UID:-1000}"
  working_dir: /tmp
  volumes: ["./certs:/certs:ro"]
  environment:
    AWS_ENDPOINT_URL: http://minio:9000
    AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?Choose a user name for MinIO}
    AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?Choose a password of 8 or more characters for MinIO}
    AWS_EC2_METADATA_DISABLED: "true"
    DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
    DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /certs/ca.pem
    DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /certs/cert.pem
    DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__KEY: /certs/key.pem
    DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /certs/cert.pem
    DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY: /certs/key.pem
    DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /certs/cert.pem
    DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY: /certs/key.pem

services:
  scheduler:
    <<: *hardist
    # Only this service builds the image, since builds of one tag race each other.
    build: { context: .., dockerfile: deploy/Dockerfile }
    command: dask scheduler --protocol tls --port 8786 --dashboard-address 127.0.0.1:0
    ports: ["127.0.0.1:8786:8786"]

  worker:
    <<: *hardist
    command: dask worker tls://scheduler:8786 --nthreads 1 --memory-limit 4GiB --dashboard-address 127.0.0.1:0
    depends_on: [scheduler, minio]
    restart: unless-stopped
    deploy: { replicas: 2 }

  client:
    <<: *hardist
    entrypoint: [hardist]
    command: ["--help"]
    profiles: [client]
    depends_on: [scheduler, minio]

  minio:
    build: { context: ., dockerfile: Dockerfile.minio }
    environment:
      MINIO_ROOT_USER: ${AWS_ACCESS_KEY_ID}
      MINIO_ROOT_PASSWORD: ${AWS_SECRET_ACCESS_KEY}
    ports: ["127.0.0.1:9000:9000"]
    volumes: ["objects:/home/mambauser/objects"]

volumes:
  objects:
