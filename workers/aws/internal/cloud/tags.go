package cloud

import (
	"cmp"
	"encoding/xml"
)

// Tags are a resource's, by key.
type Tags map[string]string

// UnmarshalXML reads a list of tags in the spelling of EC2, or in that of load balancing.
func (t *Tags) UnmarshalXML(decoder *xml.Decoder, start xml.StartElement) error {
	var list struct {
		Tags []struct {
			Key      string `xml:"Key"`
			Value    string `xml:"Value"`
			EC2Key   string `xml:"key"`
			EC2Value string `xml:"value"`
		} `xml:",any"`
	}
	err := decoder.DecodeElement(&list, &start)
	*t = Tags{}
	for _, tag := range list.Tags {
		(*t)[cmp.Or(tag.Key, tag.EC2Key)] = cmp.Or(tag.Value, tag.EC2Value)
	}
	return err
}

// Has reports whether a tag is there, whatever its value.
func (t Tags) Has(key string) bool {
	_, has := t[key]
	return has
}
