"""A Neutron mechanism driver for a cloud with no switches. Nova boots only on bound ports."""

from neutron.services.trunk.drivers import base
from neutron_lib import constants
from neutron_lib.api.definitions import portbindings
from neutron_lib.plugins.ml2 import api


class TrunkDriver(base.DriverBase):
    is_loaded = True


class Driver(api.MechanismDriver):
    def initialize(self):
        # The trunk plugin starts only if some driver vouches for the ports.
        self.trunks = TrunkDriver("loopback", [portbindings.VIF_TYPE_OVS], ["vlan"])

    def bind_port(self, context):
        segment = context.segments_to_bind[0][api.ID]
        details = {portbindings.CAP_PORT_FILTER: True}
        context.set_binding(segment, portbindings.VIF_TYPE_OVS, details, status=constants.PORT_STATUS_ACTIVE)
