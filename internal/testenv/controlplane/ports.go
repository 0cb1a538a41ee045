package controlplane

import "net"

// FreePorts finds loopback ports for servers that are about to start.
func FreePorts(count int) ([]string, error) {
	ports := make([]string, count)
	for i := range ports {
		port, err := reservePort()
		if err != nil {
			return nil, err
		}
		ports[i] = port
	}
	return ports, nil
}

// reservePort leaves a port in TIME_WAIT, by closing its end of a connection first. For a
// minute Linux then picks it for nobody, though a server that names it can listen on it.
func reservePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return "", err
	}
	defer client.Close()
	accepted, err := listener.Accept()
	if err != nil {
		return "", err
	}
	defer accepted.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, err
}
