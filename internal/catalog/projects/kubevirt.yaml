entries:
  - finalizers: [foregroundDeleteVirtualMachine, kubevirt.io/foregroundDeleteVirtualMachine]
    controllers: [{name: KubeVirt, workloads: [virt-controller], labels: [kubevirt.io=virt-controller]}]
    protects: the stopping of a virtual machine before its record goes
    risk: LosesData
    forcing: a machine that still runs can be started twice on one disk
    protected: true
    cleanupDestroys: the running virtual machine
