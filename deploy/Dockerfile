# From the repository's root: docker build -f deploy/Dockerfile -t zabra:0.1.0 .
FROM node:22-bookworm-slim AS build
WORKDIR /opt/zabra
COPY . .
# npm ci also compiles, through the prepare script.
RUN npm ci && npm prune --omit=dev --ignore-scripts && chmod +x dist/cli/main.js

FROM node:22-bookworm-slim
COPY --from=build /opt/zabra/package.json /opt/zabra/package.json
COPY --from=build /opt/zabra/node_modules /opt/zabra/node_modules
COPY --from=build /opt/zabra/dist /opt/zabra/dist
# The directories and the user id of ZooKeeper's official image, so that its volumes can be reused.
RUN ln -s /opt/zabra/dist/cli/main.js /usr/local/bin/zabra && install -d -o 1000 -g 1000 /conf /data /datalog
ENV ZOO_CONF_DIR=/conf ZOO_DATA_DIR=/data ZOO_DATA_LOG_DIR=/datalog
USER 1000:1000
VOLUME ["/data", "/datalog"]
EXPOSE 2181 2888 3888 8080
CMD ["zabra", "server"]
