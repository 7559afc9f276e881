"""A real database, in a pod or outside the pods, and clients that take its password from a Secret."""

from dataclasses import dataclass

from support import binary, databases, servers
from support.cluster import is_ready

NODE_IP = "10.99.0.1"
FIRST, SECOND, THIRD = "q7Lm2VxKp9", "Zt4wNc8RbH", "e5YdJ3gUs6"


def from_secret(name, key):
    return {"name": name, "valueFrom": {"secretKeyRef": {"name": "db", "key": key}}}


@dataclass(frozen=True)
class Kind:
    server: servers.Server  # it starts as the public image does
    settings: dict
    container: dict
    ask: str  # a command that takes one statement
    alter: str
    outside: tuple


POSTGRES = Kind(
    servers.Server("db", "postgres", 5432, """
        if [ ! -d /data/pg ]; then
          echo "$POSTGRES_PASSWORD" | initdb -N --no-locale -U "$POSTGRES_USER" --pwfile /dev/stdin /data/pg
          echo host all all all scram-sha-256 >>/data/pg/pg_hba.conf
        fi
        chmod 700 /data/pg
        exec postgres -D /data/pg -h '*' -k '' --shared_buffers=1MB --fsync=off"""),
    {"POSTGRES_USER": "app"}, {"env": [from_secret("POSTGRES_PASSWORD", "password")], "volumeMounts": []},
    'env PGPASSWORD="$password" psql -Xh $HOST -p $PORT -U app postgres -c', "ALTER ROLE app PASSWORD '{}'",
    (databases.Postgres, "--log_statement=none"))
MARIADB = Kind(
    servers.Server("db", "mariadb", 3306, f"""
        : >/data/first.sql
        if [ ! -d /data/db ]; then
          cp -r /seed /data/db
          echo "CREATE USER $MARIADB_USER IDENTIFIED BY '$(cat "$MARIADB_PASSWORD_FILE")';" >/data/first.sql
        fi
        exec mariadbd {" ".join(databases.SMALL_MARIADB)} --datadir=/data/db --socket=/data/socket \
          --init-file=/data/first.sql"""),
    {"MARIADB_USER": "app"}, {"env": [{"name": "MARIADB_PASSWORD_FILE", "value": "/auth/password"}],
                              "volumeMounts": [{"name": "auth", "mountPath": "/auth"}]},
    'mariadb --no-defaults -h $HOST -P $PORT -u app -p"$password" -e', "SET PASSWORD = PASSWORD('{}')",
    (databases.MariaDB, "--max-password-errors=1000"))


class Site:
    """A database, and two clients of which one is ready only while it can log in."""

    def __init__(self, namespace, kind, outside=None):
        self.namespace, self.kind, self.outside = namespace, kind, outside

    def deploy(self, image, client_image, on_clients=None, idle_period=2):
        """The other client's probe cannot fail, and runs every `idle_period` seconds."""
        self.store(FIRST)
        if self.outside:
            self.outside.set_password(FIRST)
        else:
            self.deploy_database(image)
        variable = from_secret("URL", "url") if self.outside else from_secret("PASSWORD", "password")
        address = (self.outside.host, self.outside.port) if self.outside else ("db", self.kind.server.port)
        probes = {"asking": (f"{self.kind.ask} 'SELECT 1'", 2), "idle": ("true", idle_period)}
        for name, (check, period) in probes.items():
            client = servers.Server(name, name, 1, "", kind="Deployment")
            workload, _ = servers.manifests(client, client_image)
            workload["metadata"]["annotations"] = on_clients
            template = workload["spec"]["template"]
            template["metadata"]["annotations"] = {"tenantguard.dev/login": "true"} if self.outside else {}
            template["spec"].update(volumes=[], terminationGracePeriodSeconds=1)
            template["spec"]["containers"][0].update(
                command=["sh", "-c", self.in_client('echo "$password"; exec sleep 100000')],
                env=[variable, *({"name": name, "value": str(value)}
                                 for name, value in zip(("HOST", "PORT"), address))],
                ports=[], volumeMounts=[], lifecycle=None,
                readinessProbe={"exec": {"command": ["sh", "-c", self.in_client(check)]},
                                "periodSeconds": period, "failureThreshold": 1, "timeoutSeconds": 20})
            self.namespace.create("deployments", workload)

    def deploy_database(self, image):
        workload, service = servers.manifests(self.kind.server, image)
        spec = workload["spec"]["template"]["spec"]
        container, = spec["containers"]
        spec["volumes"] = [{"name": "auth", "secret": {"secretName": "db"}}]
        container.update(self.kind.container, envFrom=[{"configMapRef": {"name": "db"}}])
        container["volumeMounts"] = [*container["volumeMounts"], {"name": "data", "mountPath": "/data"}]
        self.namespace.create("configmaps", {"metadata": {"name": "db"}, "data": self.kind.settings})
        self.namespace.create("services", {**service, "spec": {**service["spec"], "clusterIP": None}})
        self.namespace.create("statefulsets", workload)

    def in_client(self, command):
        reading = "password=${URL#*app:}; password=${password%@*}" if self.outside else "password=$PASSWORD"
        return f"{reading}; {command}"

    def store(self, password):
        keys = {"url": self.outside.url(password)} if self.outside else {"password": password}
        self.namespace.secret("db", keys)

    def alter(self, password):
        if self.outside:
            return self.outside.set_password(password)
        command = self.in_client(f'{self.kind.ask} "{self.kind.alter.format(password)}"')
        self.namespace.kubectl("exec", "deployment/idle", "-c", "idle", "--", "sh", "-c", command)

    def pods(self, *apps):
        return [pod for app in apps for pod in self.namespace.items("pods", f"app={app}")]

    def lives(self, *apps):
        return {(pod["metadata"]["uid"], pod["status"]["containerStatuses"][0]["restartCount"])
                for pod in self.pods(*apps)}

    def codes(self):
        return {code for report in self.namespace.items("guardreports") for code in binary.codes(report)}

    def is_well_with(self, password):
        clients = self.pods("asking", "idle")
        reports = self.namespace.items("guardreports")
        assert len(clients) == 2 and all(map(is_ready, clients + self.pods("db")))
        assert {self.namespace.logs(pod["metadata"]["name"], pod["metadata"]["labels"]["app"])
                for pod in clients} == {f"{password}\n"}
        assert len(reports) == (2 if self.outside else 3)
        assert not [report for report in reports if report.get("findings") or report.get("unchecked")]
        return True
