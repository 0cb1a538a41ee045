package scenario

import (
	"github.com/lastrites/lastrites/internal/kube"
)

// DrainingNode is a deleted Node, with Karpenter's finalizer and a Pod of the
// given name. Its Ready condition is "True" or "Unknown".
func (s *Stage) DrainingNode(ready, podName string) (node, pod *kube.Object) {
	s.t.Helper()
	node = s.Kube.Patch(s.t, s.Node(ready), "{metadata: {finalizers: [%s]}}", Abandoned)
	pod = s.Pod(podName, node.Name, "")
	return s.Delete(node), pod
}

// UsedNodeClass is a deleted EC2NodeClass, whose finalizer is not protected, and a live NodeClaim that uses it and has [Finalizer].
func (s *Stage) UsedNodeClass() (class, claim *kube.Object) {
	s.t.Helper()
	s.Define("karpenter.k8s.aws/v1", "EC2NodeClass", "ec2nodeclasses")
	s.Define("karpenter.sh/v1", "NodeClaim", "nodeclaims")
	claim = s.Add("karpenter.sh/v1", "NodeClaim", "gpu", "finalizers: ["+Finalizer+"]", "spec: {nodeClassRef: {name: own}}")
	return s.Delete(s.Add("karpenter.k8s.aws/v1", "EC2NodeClass", "own", "finalizers: [karpenter.k8s.aws/termination]", "")), claim
}
