# Any Debian image with Node.js 24 and npm will do.
ARG BASE=node:24-bookworm-slim

FROM ${BASE} AS runtime
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates git openssh-client tini \
  && rm -rf /var/lib/apt/lists/* \
  # ssh refuses to run for a user that has no name.
  && useradd --uid 65532 --no-create-home --shell /usr/sbin/nologin outfitter

FROM runtime AS downloads
RUN apt-get update && apt-get install --yes --no-install-recommends curl
COPY scripts/download.sh /usr/local/bin/download

# Each version has its SHA-256 for amd64 and for arm64. A mirror can stand in for the maker's server.
FROM downloads AS helm
ARG HELM_VERSION=4.2.0
ARG HELM_AMD64=97dbeb971be4ac4b27e3839976d9564c0fb35c6f3b1da89dd1e292d236af4096
ARG HELM_ARM64=1f8de130dfbd04de64978e7b852a7a547be1404956a366608276d2520b678670
ARG HELM_DOWNLOADS=https://get.helm.sh
WORKDIR /helm
RUN download "${HELM_DOWNLOADS}/helm-v${HELM_VERSION}-linux-$(dpkg --print-architecture).tar.gz" "${HELM_AMD64}" "${HELM_ARM64}" \
  && tar --extract --no-same-owner --file downloaded --strip-components 1

FROM downloads AS kustomize
ARG KUSTOMIZE_VERSION=5.8.1
ARG KUSTOMIZE_AMD64=029a7f0f4e1932c52a0476cf02a0fd855c0bb85694b82c338fc648dcb53a819d
ARG KUSTOMIZE_ARM64=0953ea3e476f66d6ddfcd911d750f5167b9365aa9491b2326398e289fef2c142
ARG KUSTOMIZE_DOWNLOADS=https://github.com/kubernetes-sigs/kustomize/releases/download
WORKDIR /kustomize
RUN archive="kustomize_v${KUSTOMIZE_VERSION}_linux_$(dpkg --print-architecture).tar.gz" \
  && download "${KUSTOMIZE_DOWNLOADS}/kustomize/v${KUSTOMIZE_VERSION}/${archive}" "${KUSTOMIZE_AMD64}" "${KUSTOMIZE_ARM64}" \
  && tar --extract --no-same-owner --file downloaded kustomize

FROM downloads AS sops
ARG SOPS_VERSION=3.13.1
ARG SOPS_AMD64=620a9d7e3352ababeca6908cea24a6e8b14ce89a448ddbd3f94f1ef3398f470a
ARG SOPS_ARM64=19576fb1734dbf8fb77eda0cf0f3a2218f99bf4d33b814318e5e10d6babb9820
ARG SOPS_DOWNLOADS=https://github.com/getsops/sops/releases/download
WORKDIR /sops
RUN download "${SOPS_DOWNLOADS}/v${SOPS_VERSION}/sops-v${SOPS_VERSION}.linux.$(dpkg --print-architecture)" "${SOPS_AMD64}" "${SOPS_ARM64}" \
  && install --mode 755 downloaded sops

FROM ${BASE} AS build
WORKDIR /app
COPY package.json package-lock.json tsconfig.json ./
RUN npm ci --ignore-scripts
COPY scripts scripts
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM runtime
COPY --from=helm /helm/helm /usr/local/bin/helm
COPY --from=kustomize /kustomize/kustomize /usr/local/bin/kustomize
COPY --from=sops /sops/sops /usr/local/bin/sops
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
COPY package.json LICENSE /app/
COPY addons /app/addons
RUN chmod 755 /app/dist/cli/main.js && ln --symbolic /app/dist/cli/main.js /usr/local/bin/outfitter
ENV NODE_ENV=production
# On a large node, Node.js 24 would take 128 MiB for new objects, and glibc an arena for each thread.
ENV NODE_OPTIONS=--max-semi-space-size=16
ENV MALLOC_ARENA_MAX=2
# It writes only under /tmp.
USER 65532:65532
# tini collects the children of a git or a helm that was ended at a limit.
ENTRYPOINT ["tini", "--", "outfitter"]
CMD ["controller"]
