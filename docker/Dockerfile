FROM debian:bookworm-slim

# The Java package wants a manual folder that the slim image lacks. The NodeManager needs procps's kill.
RUN echo "Installing Java, Maven and Python" \
    && mkdir -p /usr/share/man/man1 \
    && apt-get update \
    && apt-get install --yes --no-install-recommends openjdk-17-jre-headless maven python3 procps \
    && rm -rf /var/lib/apt/lists/*

# Published ports do not reach a container's loopback address; compose.yaml keeps them on the host's.
ENV FLOODMARK_CLUSTER=native \
    FLOODMARK_CLUSTER_HOME=/var/lib/floodmark-cluster \
    FLOODMARK_CLUSTER_BIND=0.0.0.0 \
    PATH=/opt/floodmark-cluster:/opt/floodmark-cluster/bin:$PATH

# Only what `cluster fetch` reads comes first, so that a change to any other file downloads nothing.
WORKDIR /opt/floodmark-cluster
COPY cluster ./
COPY lib/common.sh lib/daemons.sh lib/install.sh lib/
COPY conf conf/
COPY poms poms/
RUN cluster fetch && rm -rf /root/.m2

COPY . ./
RUN chmod -R a+rX . && mkdir -m 1777 /scratch

CMD ["cluster", "serve"]
