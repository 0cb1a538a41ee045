create database neutron;
create database nova;
create database nova_api;
create database nova_cell0;
create database placement;
