package awstest

import (
	"encoding/xml"
	"net/url"
	"slices"
	"strconv"
)

const itemsPerPage = 2

// pagedLists gives the element that holds the items, by version and action.
var pagedLists = map[[2]string]string{
	{elb, "DescribeLoadBalancers"}:  "LoadBalancers",
	{elb, "DescribeTargetGroups"}:   "TargetGroups",
	{ec2, "DescribeSecurityGroups"}: "securityGroupInfo",
	{ec2, "DescribeInstances"}:      "reservationSet",
}

type element struct {
	XMLName  xml.Name
	Text     string     `xml:",chardata"`
	Children []*element `xml:",any"`
}

// find returns the first element of a name, and its parent.
func (e *element) find(name string) (found, parent *element) {
	for _, child := range e.Children {
		if child.XMLName.Local == name {
			return child, e
		}
		if found, parent := child.find(name); found != nil {
			return found, parent
		}
	}
	return nil, nil
}

// paginate returns the first page of a list, and keeps the rest. That page is empty, as AWS's may be.
func (p *Proxy) paginate(form url.Values, whole []byte) ([]byte, error) {
	name, paged := pagedLists[[2]string{form.Get("Version"), form.Get("Action")}]
	if !paged {
		return whole, nil
	}
	var reply element
	if err := xml.Unmarshal(whole, &reply); err != nil {
		return nil, err
	}
	list, parent := reply.find(name)
	if list == nil {
		return whole, nil
	}
	next := &element{XMLName: xml.Name{Local: "NextMarker"}}
	if form.Get("Version") == ec2 {
		next.XMLName.Local = "nextToken"
	}
	parent.Children = append(parent.Children, next)

	pages := slices.AppendSeq([][]*element{nil}, slices.Chunk(list.Children, itemsPerPage))
	for _, items := range slices.Backward(pages) {
		list.Children = items
		page, err := xml.Marshal(reply)
		if err != nil {
			return nil, err
		}
		next.Text = "page-" + strconv.Itoa(len(p.pages))
		p.pages[next.Text] = page
	}
	return p.pages[next.Text], nil
}
