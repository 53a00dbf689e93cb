# From the repository's root: docker build -f deploy/Dockerfile -t zabra:0.3.0 .
FROM node:22-bookworm-slim AS build
WORKDIR /opt/zabra
COPY . .
# npm ci also compiles, through the prepare script.
RUN npm ci && npm prune --omit=dev --ignore-scripts && chmod +x dist/cli/main.js

FROM node:22-bookworm-slim
# Health checks call nc, wget and curl, and Kerberos needs the GSSAPI library. User 1000 gets the official image's name.
RUN apt-get update && apt-get install -y --no-install-recommends netcat-openbsd wget curl libgssapi-krb5-2 \
  && rm -rf /var/lib/apt/lists/* && usermod -l zookeeper node && groupmod -n zookeeper node
COPY --from=build /opt/zabra/package.json /opt/zabra/package.json
COPY --from=build /opt/zabra/node_modules /opt/zabra/node_modules
COPY --from=build /opt/zabra/dist /opt/zabra/dist
COPY --from=build /opt/zabra/docs/commands.md /opt/zabra/docs/commands.md
COPY --from=build /opt/zabra/bin /opt/zabra/bin
COPY --from=build /opt/zabra/deploy/docker-entrypoint.sh /docker-entrypoint.sh
# The paths of ZooKeeper's official image, whose user is 1000, and of Bitnami's, whose user is 1001 in group 0.
RUN install -d -o 1000 -g 0 -m 775 /conf /data /datalog /logs /bitnami/zookeeper \
  && ln -s /opt/zabra/dist/cli/main.js /usr/local/bin/zabra && ln -s /conf /opt/zabra/conf \
  && ln -s /opt/zabra /apache-zookeeper-3.9.5-bin && mkdir /opt/bitnami && ln -s /opt/zabra /opt/bitnami/zookeeper
ENV ZOO_CONF_DIR=/conf ZOO_DATA_DIR=/data ZOO_DATA_LOG_DIR=/datalog ZOO_LOG_DIR=/logs PATH=$PATH:/opt/zabra/bin
WORKDIR /opt/zabra
VOLUME ["/data", "/datalog", "/logs"]
EXPOSE 2181 2888 3888 8080
ENTRYPOINT ["/docker-entrypoint.sh"]
CMD ["zabra", "server"]
