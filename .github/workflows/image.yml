name: Image

on:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read
  packages: write

jobs:
  gramps:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/build-push-action@v6
        with:
          context: .
          load: true
          tags: candidate
      - name: Check that it starts, as a user other than root
        run: |
          docker run --detach --name candidate --publish 127.0.0.1:8080:8080 --env MCP_API_KEY="$(openssl rand -hex 16)" \
            --env GRAMPS_API_URL=http://gramps.invalid --env GRAMPS_USERNAME=none --env GRAMPS_PASSWORD=none candidate
          curl --fail --retry 20 --retry-all-errors --retry-delay 1 http://127.0.0.1:8080/health
          test "$(docker exec candidate id -u)" != 0
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ secrets.GITHUB_TOKEN }}
      - id: names
        uses: docker/metadata-action@v5
        with:
          images: ghcr.io/${{ github.repository }}-gramps
      - uses: docker/build-push-action@v6
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          push: true
          tags: ${{ steps.names.outputs.tags }}
          labels: ${{ steps.names.outputs.labels }}
