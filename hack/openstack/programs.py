"""Runs one OpenStack service or set-up task by name.

Imports stay inside the functions, because Nova and Neutron must patch the standard library first.
"""

import errno
import gc
import importlib
import os
import sys


def keystone(port):
    manage(
        "keystone",
        "db_sync",
        f"fernet_setup --keystone-user={os.getuid()} --keystone-group={os.getgid()}",
        f"bootstrap --bootstrap-region-id=RegionOne --bootstrap-public-url=http://127.0.0.1:{port}/v3",
    )
    serve(port, importlib.import_module("keystone.server.wsgi").initialize_public_application())


def placement(port):
    serve(port, importlib.import_module("placement.wsgi").init_application())


def glance(_port):
    api = importlib.import_module("glance.cmd.api")
    manage("glance", "db_sync")
    sys.argv.append("--config-file=glance.conf")
    api.main()


def neutron(_port):
    server = importlib.import_module("neutron.cmd.eventlet.server")

    # The tables come from the models, which is quicker than replaying the migrations.
    def create_tables():
        import sqlalchemy
        from neutron.db.migration.models import head

        head.get_metadata().create_all(sqlalchemy.create_engine("mysql+pymysql://root@localhost/neutron?unix_socket=mysql.sock"))

    in_child(create_tables)
    sys.argv.append("--config-file=neutron.conf")
    server.main()


def nova_schema():
    manage("nova", "api_db sync", "cell_v2 map_cell0", "cell_v2 create_cell", "db sync")


def nova():
    """Runs the conductor, the scheduler, a compute host and the API in one process."""
    importlib.import_module("nova.monkey_patch")
    import os_vif
    from nova import config, context, objects, service
    from nova.objects import host_mapping
    from oslo_log import log

    config.parse_args(["nova", "--config-file=nova.conf"])
    log.setup(config.CONF, "nova")
    objects.register_all()
    os_vif.initialize()
    for topic in ("conductor", "scheduler", "compute"):
        service.Service.create(binary=f"nova-{topic}", topic=topic).start()
    host_mapping.discover_hosts(context.get_admin_context())
    api = service.WSGIService("osapi_compute")
    api.start()
    api.wait()


def seed_identity(password, placement_port, glance_port, neutron_port, nova_port):
    import openstack

    identity = openstack.connect(cloud="admin").identity
    for kind, address in {"placement": placement_port, "image": glance_port, "network": neutron_port, "compute": f"{nova_port}/v2.1"}.items():
        service = identity.create_service(type=kind, name=kind)
        identity.create_endpoint(service_id=service.id, region_id="RegionOne", interface="public", url=f"http://127.0.0.1:{address}")
    member = identity.find_role("member")
    for name in ("tenant", "neighbour"):
        identity.assign_project_role_to_user(
            identity.create_project(name=name, domain_id="default"),
            identity.create_user(name=name, domain_id="default", password=password),
            member,
        )


def seed_compute():
    import openstack

    cloud = openstack.connect(cloud="admin")
    cloud.compute.create_flavor(id="small", name="small", vcpus=1, ram=64, disk=1)
    cloud.image.create_image("empty", data=bytes(1024), disk_format="raw", container_format="bare", visibility="public")
    public = cloud.network.create_network(name="public", is_router_external=True)
    cloud.network.create_subnet(network_id=public.id, ip_version=4, cidr="203.0.113.0/24")


def manage(project, *commands):
    """Runs PROJECT-manage once for each command, and pays for its imports once."""
    main = importlib.import_module(f"{project}.cmd.manage").main
    for command in commands:
        sys.argv[1:] = [f"--config-file={project}.conf", *command.split()]
        in_child(main)
    del sys.argv[1:]


def in_child(function):
    """Keeps the global configuration that a function parses out of this process."""
    child = os.fork()
    if child == 0:
        sys.exit(function())
    if os.waitpid(child, 0)[1]:
        sys.exit(1)


def serve(port, application):
    import socketserver
    from wsgiref import simple_server

    class Server(socketserver.ThreadingMixIn, simple_server.WSGIServer):
        request_queue_size = 128

    simple_server.make_server("127.0.0.1", int(port), application, Server).serve_forever()


def stay_on_loopback(event, arguments):
    """oslo.utils learns the host's address by connecting outwards, and manages without."""
    if event == "socket.connect" and isinstance(arguments[1], tuple) and arguments[1][0] != "127.0.0.1":
        raise OSError(errno.ENETUNREACH, "this cloud stays on loopback")


if __name__ == "__main__":
    # At the default, the collector keeps walking these services' large, long-lived heaps.
    gc.set_threshold(200_000)
    sys.addaudithook(stay_on_loopback)
    name, *arguments = sys.argv[1:]
    del sys.argv[1:]  # the services parse it
    globals()[name](*arguments)
