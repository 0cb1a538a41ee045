entries:
  - finalizers: [finalizer.keda.sh]
    controllers: [{name: the KEDA operator, workloads: [keda-operator], labels: [app=keda-operator]}]
    protects: the end of scaling, and the return to the original replica count
    risk: None
    forcing: the scaled workload may stay at zero replicas
