# docs/dev/releasing.md describes this workflow, and SECURITY.md how to verify what it signs.
name: Release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

defaults:
  run:
    # Naming the shell turns pipefail on.
    shell: bash

env:
  REGISTRY: ghcr.io
  HELM_VERSION: v4.2.0

jobs:
  check:
    uses: ./.github/workflows/ci.yaml

  # This job runs the dependencies' code, so its token can neither publish nor sign.
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
      charts: ${{ steps.names.outputs.charts }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: azure/setup-helm@v4
        with:
          version: ${{ env.HELM_VERSION }}
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: anchore/sbom-action/download-syft@v0.24.0
        id: syft

      - name: Check the tag against the package
        id: names
        run: |
          version="$(node --print 'require("./package.json").version')"
          test "v${version}" = "${GITHUB_REF_NAME}"
          {
            echo "version=${version}"
            echo "image=${REGISTRY}/${GITHUB_REPOSITORY,,}"
            echo "charts=${REGISTRY}/${GITHUB_REPOSITORY_OWNER,,}/charts"
          } >> "${GITHUB_OUTPUT}"

      - name: Build the package, the chart, install.yaml and the provider's files
        env:
          VERSION: ${{ steps.names.outputs.version }}
          IMAGE: ${{ steps.names.outputs.image }}
        run: |
          mkdir --parents release/files
          sed --in-place "s|^  repository: outfitter$|  repository: ${IMAGE}|" charts/outfitter/values.yaml
          grep --quiet --fixed-strings "repository: ${IMAGE}" charts/outfitter/values.yaml
          npm ci
          npm pack
          # npm and Helm give their archives the same name.
          mv "outfitter-${VERSION}.tgz" "release/files/outfitter-cli-${VERSION}.tgz"
          helm package charts/outfitter --destination release/files
          npm run provider-files -- release/files "${IMAGE}"

      - name: Build the image
        run: docker buildx build --platform linux/amd64,linux/arm64 --provenance=false --output type=oci,dest=release/image.tar .

      - name: Write an SBOM for each architecture
        env:
          VERSION: ${{ steps.names.outputs.version }}
          IMAGE: ${{ steps.names.outputs.image }}
          SYFT: ${{ steps.syft.outputs.cmd }}
        run: |
          for arch in amd64 arm64; do
            skopeo --override-arch "${arch}" copy oci-archive:release/image.tar "oci-archive:${RUNNER_TEMP}/${arch}.tar"
            "${SYFT}" scan "oci-archive:${RUNNER_TEMP}/${arch}.tar" --source-name "${IMAGE}" --source-version "${VERSION}" \
              --output "spdx-json=release/files/sbom-linux-${arch}.spdx.json"
          done

      - name: Write the checksums
        working-directory: release/files
        run: |
          checksums="$(sha256sum -- *)"
          echo "${checksums}" > checksums.txt

      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: release
          if-no-files-found: error

  # This job builds nothing, and has no checkout.
  publish:
    needs: [check, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
      # For keyless signing: the certificate names this workflow and the tag.
      id-token: write
    env:
      VERSION: ${{ needs.build.outputs.version }}
      IMAGE: ${{ needs.build.outputs.image }}
      CHARTS: ${{ needs.build.outputs.charts }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - uses: azure/setup-helm@v4
        with:
          version: ${{ env.HELM_VERSION }}
      - uses: sigstore/cosign-installer@v4.1.2

      # This comes first, so that nothing is pushed while signing does not work.
      - name: Sign the checksums
        run: cosign sign-blob --yes --bundle files/checksums.txt.sigstore.json files/checksums.txt

      - name: Log in
        env:
          TOKEN: ${{ github.token }}
        run: |
          # cosign reads Docker's login.
          docker login "${REGISTRY}" --username "${GITHUB_ACTOR}" --password-stdin <<< "${TOKEN}"
          skopeo login "${REGISTRY}" --username "${GITHUB_ACTOR}" --password-stdin <<< "${TOKEN}"
          helm registry login "${REGISTRY}" --username "${GITHUB_ACTOR}" --password-stdin <<< "${TOKEN}"

      - name: Push and sign the image
        run: |
          skopeo copy --all --preserve-digests --digestfile image.digest oci-archive:image.tar "docker://${IMAGE}:${VERSION}"
          cosign sign --yes --recursive "${IMAGE}@$(cat image.digest)"

      - name: Push and sign the chart
        run: |
          helm push "files/outfitter-${VERSION}.tgz" "oci://${CHARTS}" 2>&1 | tee chart.log
          sed --quiet 's/^Digest: //p' chart.log > chart.digest
          cosign sign --yes "${CHARTS}/outfitter@$(cat chart.digest)"

      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          source="${GITHUB_SERVER_URL}/${GITHUB_REPOSITORY}/blob/${GITHUB_REF_NAME}"
          cat > notes.md << END
          Read the [changelog](${source}/CHANGELOG.md) before you upgrade, and [verify the signatures](${source}/SECURITY.md#verifying-a-release).

          - Image: \`${IMAGE}:${VERSION}@$(cat image.digest)\`
          - Chart: \`oci://${CHARTS}/outfitter:${VERSION}@$(cat chart.digest)\`
          END
          gh release create "${GITHUB_REF_NAME}" files/* --verify-tag --title "${GITHUB_REF_NAME}" --notes-file notes.md
