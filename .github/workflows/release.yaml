name: Release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

jobs:
  check:
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: check
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: azure/setup-helm@v4
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3

      - name: Check the tag against the package
        run: |
          version="$(node --print 'require("./package.json").version')"
          test "v${version}" = "${GITHUB_REF_NAME}"
          {
            echo "VERSION=${version}"
            echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}"
            echo "CHARTS=oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
          } >> "${GITHUB_ENV}"

      - name: Log in
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "${GITHUB_ACTOR}" --password-stdin <<< "${TOKEN}"
          helm registry login ghcr.io --username "${GITHUB_ACTOR}" --password-stdin <<< "${TOKEN}"

      - name: Publish the image
        run: docker buildx build --platform linux/amd64,linux/arm64 --tag "${IMAGE}:${VERSION}" --push .

      - name: Publish the chart
        run: |
          sed --in-place "s|^  repository: outfitter$|  repository: ${IMAGE}|" charts/outfitter/values.yaml
          helm package charts/outfitter --destination release
          helm push "release/outfitter-${VERSION}.tgz" "${CHARTS}"

      - name: Publish the provider's files
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          npm ci
          npm run provider-files -- release "${IMAGE}"
          gh release create "${GITHUB_REF_NAME}" release/* --generate-notes --verify-tag
