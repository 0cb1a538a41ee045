package awstest

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// Proxy stands before moto, and adds what AWS does and moto does not: it pages
// every list, takes 20 ARNs a call, and keeps a security group that is in use.
type Proxy struct {
	moto *moto
	vpc  string

	mu       sync.Mutex
	calls    []url.Values
	faults   []*Fault
	rewrites []string
	// pages has the later pages of each list, by their cursors.
	pages map[string][]byte
}

// Fault is an error that the proxy gives in place of moto's answer.
type Fault struct {
	Action, Code string
	// Status is 400 if zero.
	Status int
	// Times is how often; zero is until [Proxy.Mend].
	Times int
	// LaterPage spares the first page of a list.
	LaterPage bool
}

// Fail adds a fault. One with no Action is for every call.
func (p *Proxy) Fail(fault Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = append(p.faults, &fault)
}

// Rewrite replaces some text in every reply, until [Proxy.Mend].
func (p *Proxy) Rewrite(old, replacement string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rewrites = append(p.rewrites, old, replacement)
}

// Mend ends all faults and rewrites.
func (p *Proxy) Mend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults, p.rewrites = nil, nil
}

// Calls lists the actions that were asked for, in order.
func (p *Proxy) Calls() (actions []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, form := range p.calls {
		actions = append(actions, form.Get("Action"))
	}
	return actions
}

// Last has the parameters of the latest call of an action.
func (p *Proxy) Last(action string) url.Values {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, form := range slices.Backward(p.calls) {
		if form.Get("Action") == action {
			return form
		}
	}
	return nil
}

// Changes is Calls less those that only read.
func (p *Proxy) Changes() []string {
	return slices.DeleteFunc(p.Calls(), func(action string) bool {
		return strings.HasPrefix(action, "Describe") || strings.HasPrefix(action, "Get")
	})
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := r.ParseForm(); err != nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls = append(p.calls, r.PostForm)
	status, body, err := p.answer(r.Header.Get("Authorization"), r.PostForm)
	if err != nil {
		status, body = http.StatusBadGateway, []byte(err.Error())
	}
	w.WriteHeader(status)
	_, _ = strings.NewReplacer(p.rewrites...).WriteString(w, string(body))
}

func (p *Proxy) answer(authorization string, form url.Values) (status int, body []byte, err error) {
	cursor := form.Get("Marker") + form.Get("NextToken")
	if fault := p.takeFault(form.Get("Action"), cursor); fault != nil {
		return max(fault.Status, http.StatusBadRequest), failure(form, fault.Code), nil
	}
	if cursor != "" {
		return http.StatusOK, p.pages[cursor], nil
	}
	code, err := p.refusal(form)
	if code != "" || err != nil {
		return http.StatusBadRequest, failure(form, code), err
	}
	status, body, err = p.moto.post(authorization, form)
	if status == http.StatusOK {
		body, err = p.paginate(form, body)
	}
	return status, body, err
}

func (p *Proxy) takeFault(action, cursor string) *Fault {
	for i, fault := range p.faults {
		if fault.Action != "" && fault.Action != action || fault.LaterPage && cursor == "" {
			continue
		}
		fault.Times--
		if fault.Times == 0 {
			p.faults = slices.Delete(p.faults, i, i+1)
		}
		return fault
	}
	return nil
}

// refusal is the code with which AWS would turn down a call that moto accepts.
func (p *Proxy) refusal(form url.Values) (code string, err error) {
	switch {
	case form.Has("ResourceArns.member.21"):
		return "ValidationError", nil
	case form.Has("InstanceId.1") && form.Has("MaxResults"):
		return "InvalidParameterCombination", nil
	case form.Get("Action") != "DeleteSecurityGroup":
		return "", nil
	}
	id := form.Get("GroupId")
	groups, err := p.moto.call(ec2, "DescribeSecurityGroups", "Filter.1.Name=vpc-id", "Filter.1.Value.1="+p.vpc)
	if err != nil {
		return "", err
	}
	balancers, err := p.moto.call(elb, "DescribeLoadBalancers", "PageSize=400")
	// The group's own entry names it once.
	if strings.Count(groups, ">"+id+"<") > 1 || strings.Contains(balancers, ">"+id+"<") {
		return "DependencyViolation", err
	}
	return "", err
}

func failure(form url.Values, code string) []byte {
	detail := "<Error><Code>" + code + "</Code><Message>said by the proxy</Message></Error>"
	if form.Get("Version") == ec2 {
		return fmt.Appendf(nil, "<Response><Errors>%s</Errors></Response>", detail)
	}
	return fmt.Appendf(nil, "<ErrorResponse>%s</ErrorResponse>", detail)
}
