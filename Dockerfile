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

FROM downloads AS helm
ARG HELM_VERSION=4.2.0
ARG HELM_DOWNLOADS=https://get.helm.sh
WORKDIR /helm
RUN archive="helm-v${HELM_VERSION}-linux-$(dpkg --print-architecture).tar.gz" \
  && curl --fail --silent --show-error --remote-name-all "${HELM_DOWNLOADS}/${archive}" "${HELM_DOWNLOADS}/${archive}.sha256sum" \
  && sha256sum --check "${archive}.sha256sum" \
  && tar --extract --file "${archive}" --strip-components 1

FROM downloads AS kustomize
ARG KUSTOMIZE_VERSION=5.8.1
ARG KUSTOMIZE_DOWNLOADS=https://github.com/kubernetes-sigs/kustomize/releases/download
WORKDIR /kustomize
RUN archive="kustomize_v${KUSTOMIZE_VERSION}_linux_$(dpkg --print-architecture).tar.gz" \
  && release="${KUSTOMIZE_DOWNLOADS}/kustomize/v${KUSTOMIZE_VERSION}" \
  && curl --fail --silent --show-error --location --remote-name-all "${release}/${archive}" "${release}/checksums.txt" \
  # It lists every platform's archive. The check fails if this one is not among them.
  && sha256sum --check --ignore-missing checksums.txt \
  && tar --extract --no-same-owner --file "${archive}" kustomize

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
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
COPY package.json LICENSE /app/
COPY addons /app/addons
RUN chmod 755 /app/dist/cli/main.js && ln --symbolic /app/dist/cli/main.js /usr/local/bin/outfitter
ENV NODE_ENV=production
# It writes only under /tmp.
USER 65532:65532
# tini collects the children of a git or a helm that was ended at a limit.
ENTRYPOINT ["tini", "--", "outfitter"]
CMD ["controller"]
