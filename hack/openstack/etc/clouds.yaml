clouds:
  admin:
    region_name: RegionOne
    auth: {auth_url: "http://127.0.0.1:$keystone/v3", username: admin, password: $password, project_name: admin, user_domain_name: Default, project_domain_name: Default}
  tenant:
    region_name: RegionOne
    auth: {auth_url: "http://127.0.0.1:$keystone/v3", username: tenant, password: $password, project_name: tenant, user_domain_name: Default, project_domain_name: Default}
  neighbour:
    region_name: RegionOne
    auth: {auth_url: "http://127.0.0.1:$keystone/v3", username: neighbour, password: $password, project_name: neighbour, user_domain_name: Default, project_domain_name: Default}
