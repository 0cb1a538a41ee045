package cloud

import (
	"encoding/xml"
	"slices"
)

// Rule lets one source reach some ports.
type Rule struct {
	Ports
	Source
}

// Ports are empty for a rule on every protocol.
type Ports struct {
	Protocol string `xml:"ipProtocol"`
	FromPort string `xml:"fromPort"`
	ToPort   string `xml:"toPort"`
}

// Source is a group or a range of addresses.
type Source struct {
	Group       string `xml:"groupId"`
	IPv4        string `xml:"cidrIp"`
	IPv6        string `xml:"cidrIpv6"`
	Description string `xml:"description"`
}

// list is where a request has a source of this sort.
func (s Source) list() string {
	switch {
	case s.Group != "":
		return "Groups"
	case s.IPv6 != "":
		return "Ipv6Ranges"
	}
	return "IpRanges"
}

// Rules are a security group's, less those from prefix lists.
type Rules []Rule

// UnmarshalXML takes apart the rules that AWS lists together because their ports are the same.
func (r *Rules) UnmarshalXML(decoder *xml.Decoder, start xml.StartElement) error {
	var permissions struct {
		Items []struct {
			Ports
			Groups []Source `xml:"groups>item"`
			IPv4   []Source `xml:"ipRanges>item"`
			IPv6   []Source `xml:"ipv6Ranges>item"`
		} `xml:"item"`
	}
	err := decoder.DecodeElement(&permissions, &start)
	for _, permission := range permissions.Items {
		for _, source := range slices.Concat(permission.Groups, permission.IPv4, permission.IPv6) {
			*r = append(*r, Rule{permission.Ports, source})
		}
	}
	return err
}
