# Three servers on one host: docker compose -f deploy/compose.yaml up --build --wait
name: zabra

x-environment: &environment
  ZOO_SERVERS: server.1=zabra1:2888:3888;2181 server.2=zabra2:2888:3888;2181 server.3=zabra3:2888:3888;2181
  ZOO_INIT_LIMIT: "10"
  ZOO_SYNC_LIMIT: "5"
  ZOO_AUTOPURGE_PURGEINTERVAL: "1"
  ZOO_4LW_COMMANDS_WHITELIST: srvr,ruok,mntr
  ZOO_CFG_EXTRA: metricsProvider.className=org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider

x-server: &server
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:8080/readyz').then((reply) => process.exit(reply.ok ? 0 : 1))"]
    interval: 10s
    timeout: 5s
    start_period: 60s

# The ports are published on loopback only, because they admit everyone.
services:
  zabra1:
    <<: *server
    environment:
      <<: *environment
      ZOO_MY_ID: "1"
    ports: ["127.0.0.1:2181:2181", "127.0.0.1:8081:8080", "127.0.0.1:7001:7000"]
    volumes: ["data1:/data", "datalog1:/datalog"]
  zabra2:
    <<: *server
    environment:
      <<: *environment
      ZOO_MY_ID: "2"
    ports: ["127.0.0.1:2182:2181", "127.0.0.1:8082:8080", "127.0.0.1:7002:7000"]
    volumes: ["data2:/data", "datalog2:/datalog"]
  zabra3:
    <<: *server
    environment:
      <<: *environment
      ZOO_MY_ID: "3"
    ports: ["127.0.0.1:2183:2181", "127.0.0.1:8083:8080", "127.0.0.1:7003:7000"]
    volumes: ["data3:/data", "datalog3:/datalog"]

volumes:
  data1:
  data2:
  data3:
  datalog1:
  datalog2:
  datalog3:
