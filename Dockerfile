FROM --platform=$BUILDPLATFORM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY internal internal
ARG TARGETARCH
ARG VERSION
ARG COMMIT
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.version=$VERSION -X main.commit=$COMMIT" -o /out/fairlead ./cmd/fairlead

# iptables is only for removing a previous proxy's rules.
FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends kmod iptables \
 && rm -rf /var/lib/apt/lists/*
COPY --from=build /out/fairlead /usr/local/bin/fairlead
ENTRYPOINT ["fairlead"]
CMD ["run"]
