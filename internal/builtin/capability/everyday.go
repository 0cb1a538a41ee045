package capability

const workloads = "cronjobs daemonsets deployments horizontalpodautoscalers ingresses jobs " +
	"networkpolicies poddisruptionbudgets statefulsets"

// OnEverydayKinds grants verbs on the everyday namespaced kinds, and on the API groups in the chart's deleteGroups.
func OnEverydayKinds(verbs string, scope Scope) []Permission {
	return []Permission{
		{Verbs: verbs, Groups: "core", Resources: "configmaps pods secrets serviceaccounts services", Scope: scope},
		{Verbs: verbs, Groups: "apps autoscaling batch networking.k8s.io policy", Resources: workloads, Scope: scope},
		{Verbs: verbs, Groups: "rbac.authorization.k8s.io", Resources: "rolebindings roles", Scope: scope},
		{Verbs: verbs, Groups: FromValue, Resources: "*", Scope: scope, Value: "deleteGroups"},
	}
}
